"""pcmfm demod on several antennas' captures."""

import json

import numpy as np
import pytest
from antennas import (
    BIT_RATE,
    FLAGS,
    SAMPLES_PER_BIT,
    Antenna,
    between,
    branches,
    combine,
    random_bits,
    run_on,
    spin,
    transmit,
    wrong_bits,
)
from common import EDGE_BITS, as_sets, run, unpack
from telemetry import FRAME_KEYS, START, encode, make_frames, read_lines, read_time_ns
from test_sigmf import metadata
from test_wav import FLOAT, wav

BITS = 50_000


def errors(sent, received):
    return int(wrong_bits(sent, received)[EDGE_BITS:-EDGE_BITS].sum())


def write_sigmf(folder, name, samples, *captures, rate=SAMPLES_PER_BIT * BIT_RATE, **members):
    path = folder / f"{name}.sigmf-meta"
    path.write_bytes(metadata(*captures, datatype="cf32_le", sample_rate=rate, **members))
    path.with_suffix(".sigmf-data").write_bytes(samples.tobytes())
    return path


def demod(*arguments, **options):
    usual = ["-o", "-", f"--bit-rate={BIT_RATE}", "--set=detector.backend=cpu"]
    return run("pcmfm", "demod", *usual, *arguments, **options)


@pytest.mark.emulated
@pytest.mark.parametrize("kind", ["msd", "trellis"])
def test_two_antennas_do_what_one_does_with_3_db_more(tmp_path, backend, kind):
    second = Antenna(4, 1234.4, carrier=-0.3, clock_ppm=-60, level=0.003)
    bits, captures = transmit(30_000, Antenna(4), second, Antenna(6.3))
    settings = [f"detector.backend={backend}", f"detector.kind={kind}"]
    received, report = combine(tmp_path, captures[:2], *settings)
    assert report["backend"] == backend
    assert errors(bits, received) < errors(bits, combine(tmp_path, captures[2:], *settings)[0])
    assert report["channels"][0]["ebn0_db"] == pytest.approx(7, abs=0.3)
    assert branches(report, "delay_bits") == pytest.approx([0, 1233.5], abs=1)
    assert branches(report, "frequency_offset_hz") == pytest.approx([2000, -30_000], abs=150)
    levels = branches(report, "level_dbfs")
    assert levels[0] - levels[1] == pytest.approx(20 * np.log10(0.1 / 0.003), abs=0.5)


def test_shares_follow_signal_over_noise(tmp_path):
    _, captures = transmit(BITS, Antenna(12, level=0.001), Antenna(6, 9))
    _, report = combine(tmp_path, captures)
    assert branches(report, "ebn0_db") == pytest.approx([12, 6], abs=0.4)
    assert branches(report, "share") == pytest.approx([0.8, 0.2], abs=0.03)
    assert report["channels"][0]["diversity"]["gain_db"] == pytest.approx(0.97, abs=0.15)


def fm_jammer(count, amplitude):
    """Its envelope is constant, so only its data shows that it is no wanted signal."""
    steps = np.convolve(np.random.default_rng(1).normal(0, 0.25, count), np.ones(9) / 3, "same")
    return (amplitude * np.exp(1j * np.cumsum(steps))).astype(np.complex64)


def from_bit(samples, bit):
    return samples * (np.arange(len(samples)) >= bit * SAMPLES_PER_BIT)


SPOILERS = {
    "silent": lambda own: 0 * own,
    "not a number": lambda own: own + from_bit(np.ones_like(own), 20_000) * np.float32("nan"),
    "mistuned": lambda own: own * np.exp(2.9j * np.arange(len(own))).astype(np.complex64),
    "tone": lambda own: own + 3 * np.exp(0.3j * np.arange(len(own))).astype(np.complex64),
    "jammed": lambda own: own + fm_jammer(len(own), 3),
    "jammed later": lambda own: own + from_bit(fm_jammer(len(own), 3), 20_100),
    "loses samples": lambda own: np.delete(own, slice(80_000, 84_001)),
    "ends early": lambda own: own[:80_000],
    "gain steps": lambda own: own + 9 * from_bit(own, 20_000),
}


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_bad_antenna_does_no_harm(tmp_path, spoiler, position):
    bits, captures = transmit(BITS, Antenna(11.5), Antenna(11.5, 3, clock_ppm=20))
    captures[position] = SPOILERS[spoiler](captures[position])
    assert errors(bits, combine(tmp_path, captures)[0]) == 0


LINKS = {
    "spin": [Antenna(11, gain=spin(3000)), Antenna(11, 2, gain=spin(3000, 0.25))],
    "far site leads": [Antenna(8, 16_000, carrier=0.4), Antenna(8, clock_ppm=120, carrier=-0.4)],
    "handover": [Antenna(11, gain=between(0, 30_000)), Antenna(11, 700, gain=between(2e4, 1e9))],
    "none locks alone": [Antenna(2, 333.3 * n, 0.03 * n, 10 * n) for n in range(8)],
}


@pytest.mark.parametrize("link", LINKS)
def test_antennas_cover_for_each_other(tmp_path, link):
    bits, captures = transmit(BITS, *LINKS[link])
    assert errors(bits, combine(tmp_path, captures)[0]) <= 2


@pytest.mark.parametrize(("ebn0_db", "period", "length"), [(8, 20_000, 1000), (30, 5000, 600)])
def test_packets_stay_aligned_while_the_clocks_drift_apart(tmp_path, ebn0_db, period, length):
    def bursts(time):
        return (time % period > 2000) & (time % period < 2000 + length)

    second = Antenna(ebn0_db, 31, -0.03, clock_ppm=40, gain=bursts)
    bits, captures = transmit(100_000, Antenna(ebn0_db, gain=bursts), second)
    received, report = combine(tmp_path, captures)
    for first in range(2000, len(bits), period):
        assert errors(bits[first : first + length], received[first - 500 : first + 1500]) == 0
    assert branches(report, "share") == pytest.approx([0.5, 0.5], abs=0.12)


def test_weak_antennas_with_different_clocks_stay_aligned(tmp_path):
    bits, captures = transmit(
        150_000, *(Antenna(-2, 133.3 * n, 0.03 * n, 20 * n) for n in range(4))
    )
    received, _ = combine(tmp_path, captures)
    assert wrong_bits(bits, received)[75_000:].mean() < 0.021  # MSD-7 has 0.016 at 4 dB


def test_frames_of_fill_are_matched_by_their_counters(tmp_path):
    rng = np.random.default_rng(3)
    frames = np.tile(random_bits(rng, 256), (300, 1))
    frames[:, 32:48] = unpack(np.arange(300, dtype=">u2").tobytes()).reshape(-1, 16)
    captures = [Antenna(9, delay).receive(frames.ravel(), rng) for delay in (0, 3000)]
    received, report = combine(tmp_path, captures)
    assert errors(frames.ravel(), received) == 0
    assert branches(report, "delay_bits") == pytest.approx([0, 3000], abs=0.5)


@pytest.mark.parametrize(
    ("sources", "states"),
    [("ab", ["used", "different_data"]), ("baa", ["different_data", "used", "used"])],
)
def test_different_data_is_named_and_never_mixed(tmp_path, sources, states):
    bits, wanted = transmit(BITS, Antenna(12), Antenna(12, 5))
    (other,) = transmit(BITS + 1, Antenna(20))[1]
    received, report = combine(
        tmp_path, [wanted.pop(0) if each == "a" else other for each in sources]
    )
    assert errors(bits, received) == 0
    assert branches(report, "state") == states
    assert [hint["cause"] for hint in report["hints"]] == ["different_data"]


@pytest.mark.parametrize(("reach", "state"), [(2000, "different_data"), (30_000, "used")])
def test_the_range_of_delays_is_a_setting(tmp_path, reach, state):
    _, captures = transmit(BITS, Antenna(12), Antenna(12, 20_000))
    _, report = combine(tmp_path, captures, f"diversity.max_delay_bits={reach}")
    assert branches(report, "state") == ["used", state]


def test_each_antenna_has_its_own_notch_and_equalizer(tmp_path):
    bits, (first, second) = transmit(BITS, Antenna(12), Antenna(8, 200))
    tone = np.exp(0.3j * np.arange(len(second))).astype(np.complex64)
    captures = [first - 0.8 * np.roll(first, 6), second + tone]
    received, report = combine(tmp_path, captures, "equalizer.enabled=true")
    assert errors(bits, received) <= 2
    assert branches(report, "equalizer_active") == [True, False]
    assert branches(report, "notch_active") == [False, True]


@pytest.mark.parametrize(
    ("settings", "antenna"),
    [
        (["signal.search_range=150k"], {"carrier": 1.0}),
        (["signal.mod_index=0.5"], {"mod_index": 0.5}),
        (["signal.mod_index=2"], {"mod_index": 2, "samples_per_bit": 10}),
    ],
    ids=["far carrier", "MSK", "wide"],
)
def test_other_signals_gain_as_much(tmp_path, settings, antenna):
    _, captures = transmit(
        BITS, Antenna(9, **antenna), Antenna(9, 55, **antenna | {"carrier": -0.1})
    )
    rate = f"--sample-rate={antenna.get('samples_per_bit', SAMPLES_PER_BIT) * BIT_RATE}"
    alone, both = (
        run_on(tmp_path, "demod", each, *FLAGS, rate, settings=settings)[1]["channels"][0]
        for each in (captures[:1], captures)
    )
    assert both["ebn0_db"] - alone["ebn0_db"] == pytest.approx(3, abs=0.3)


def test_a_biphase_link_counts_its_delay_in_bits(tmp_path):
    rng = np.random.default_rng(5)
    bits = random_bits(rng, 20_000)
    captures = [Antenna(9, delay).receive(encode(bits, "biphase-l"), rng) for delay in (0, 500)]
    flags = [*FLAGS, f"--bit-rate={BIT_RATE / 2}", "--set=pcm.code=biphase-l"]
    output, report = run_on(tmp_path, "demod", captures, *flags)
    assert errors(bits[100:], unpack(output)) == 0
    assert branches(report, "delay_bits") == pytest.approx([0, 250], abs=0.5)
    assert branches(report, "ebn0_db") == pytest.approx([12, 12], abs=0.5)


@pytest.mark.parametrize("container", ["sigmf", "wav"])
def test_the_channels_of_one_file_are_antennas(tmp_path, container):
    _, captures = transmit(20_000, Antenna(5), Antenna(5, carrier=-0.1))
    samples = np.stack(captures, 1)
    path = write_sigmf(tmp_path, "two", samples, num_channels=2)
    if container == "wav":
        path = tmp_path / "two.wav"
        path.write_bytes(wav(samples.tobytes(), FLOAT, 32, 4, SAMPLES_PER_BIT * BIT_RATE))
    assert unpack(demod(path).stdout).tolist() == combine(tmp_path, captures)[0].tolist()


def test_captures_bring_their_own_rates_and_gaps(tmp_path):
    bits, (first, second) = transmit(BITS, Antenna(12), Antenna(12, 80, samples_per_bit=9.3))
    segments = [
        {"sample_start": 0, "global_index": 0},
        {"sample_start": 60_000, "global_index": 100_000},
    ]
    paths = [
        write_sigmf(tmp_path, "a", np.delete(first, slice(60_000, 100_000)), segments),
        write_sigmf(tmp_path, "b", second, rate=9.3 * BIT_RATE),
    ]
    done = demod(*paths, "--report", tmp_path / "report.json")
    assert errors(bits, unpack(done.stdout)) == 0
    inputs = json.loads((tmp_path / "report.json").read_text())["inputs"]
    assert [each["lost_in_transit_samples"] for each in inputs] == [40_000, 0]


def test_frames_have_the_times_that_the_first_antenna_alone_gives(tmp_path):
    rng = np.random.default_rng(7)
    bits = make_frames(80, rng).ravel()
    antennas = [Antenna(20, 100, clock_ppm=50), Antenna(25, 3000, clock_ppm=-50)]
    captures = [antenna.receive(bits, rng) for antenna in antennas]
    settings = [*FRAME_KEYS, "output.format=frames-json", f"input.start_time={START}"]
    alone, both = (
        read_lines(run_on(tmp_path, "demod", each, *FLAGS, settings=settings)[0])
        for each in (captures[:1], captures)
    )
    assert [frame["data"] for frame in both] == [frame["data"] for frame in alone]
    for one, other in zip(alone, both, strict=True):
        assert abs(read_time_ns(one["time"]) - read_time_ns(other["time"])) < 2500  # a sample
        assert abs(one["first_sample"] - other["first_sample"]) <= 1


def test_each_channel_finds_its_rate_in_its_own_inputs(tmp_path):
    rates = {"a": Antenna(15), "b": Antenna(15, samples_per_bit=2 * SAMPLES_PER_BIT)}
    bits, captures = transmit(20_000, *rates.values())
    paths = [write_sigmf(tmp_path, *each) for each in zip(rates, captures, strict=True)]
    (tmp_path / "conf").write_text(
        'inputs = ({ name = "a"; }, { name = "b"; });'
        'channels = ({ name = "x"; from = ["b"]; }, { name = "y"; from = ["a"]; });'
    )
    run("pcmfm", "demod", *paths, "-c", "conf", "-o", "{channel}.bits", cwd=tmp_path)
    for name in "xy":
        assert errors(bits, unpack((tmp_path / f"{name}.bits").read_bytes())) == 0


def test_the_bits_are_the_same_from_a_pipe(tmp_path):
    _, captures = transmit(30_000, Antenna(2), Antenna(2, 500))
    expected = run_on(tmp_path, "demod", captures, *FLAGS, settings=["output.format=soft"])[0]
    flags = [*FLAGS, *as_sets(["output.format=soft"])]
    assert demod(tmp_path / "input-0", "-", *flags, input=captures[1].tobytes()).stdout == expected


@pytest.mark.parametrize(
    ("names", "status", "complaint"),
    [
        ("abcdefghi", 2, "over 8 antennas"),
        ("aba", 2, "the same file"),
        ("--", 2, "standard input"),
        ("az", 1, "z: No such file"),
    ],
)
def test_inputs_that_cannot_be_used_are_refused(tmp_path, names, status, complaint):
    for name in "abcdefghi":
        (tmp_path / name).write_bytes(bytes(8000))
    assert complaint in demod(*names, *FLAGS, status=status, cwd=tmp_path).stderr


@pytest.mark.parametrize("output", ["a", "b"])
def test_no_capture_is_overwritten(tmp_path, output):
    for name in "ab":
        (tmp_path / name).write_bytes(bytes(8000))
    run("pcmfm", "demod", "a", "b", "-o", output, *FLAGS, status=2, cwd=tmp_path)
    assert (tmp_path / output).read_bytes() == bytes(8000)
