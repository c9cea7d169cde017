"""Line codes, frames, the BERT, quality and time, through `pcmfm demod`."""

import numpy as np
import pytest
from common import EDGE_BITS, count_errors, run, unpack
from rig import demodulate, generate
from scene import BIT_RATE_HZ, Scene
from telemetry import (
    CODES,
    FRAME_KEYS,
    PCM,
    START,
    START_NS,
    TIME,
    encode,
    make_frames,
    pcm_bytes,
    pseudo_noise,
    read_ch10_file,
    read_dqe,
    read_lines,
    read_time_ns,
)
from transmitter import Transmitter


def receive(data, code, ebn0_db, *settings, is_mirrored=False):
    """From the tests' own transmitter, for which a half bit is a bit."""
    halves = 2 if "biphase" in code else 1
    scene = Scene(1)
    line = encode(data, code) ^ is_mirrored
    scene.send(Transmitter(ebn0_db=ebn0_db - 10 * np.log10(halves)), bits=line)
    keys = [f"pcm.code={code}", f"signal.bit_rate={BIT_RATE_HZ / halves}"]
    return scene.demodulate(*keys, *settings)


def random_bits(count, share_of_ones=0.5):
    return (np.random.default_rng(2).random(count) < share_of_ones).astype(np.uint8)


@pytest.mark.parametrize("share_of_ones", [0.5, 0.05])
@pytest.mark.parametrize("code", CODES)
def test_each_code_is_undone(code, share_of_ones):
    data = random_bits(20_000, share_of_ones)
    data[:64] = random_bits(64)  # biphase shows its pairing only where the line changes
    got, report = receive(data, code, 17)
    assert count_errors(data, unpack(got)) == 0
    assert report["bits"] == pytest.approx(len(data), abs=2)
    assert report["ebn0_db"] == pytest.approx(17, abs=0.7)
    rate_hz = BIT_RATE_HZ / (2 if "biphase" in code else 1)
    assert report["bit_rate_hz"] == pytest.approx(rate_hz, rel=2e-4)


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
@pytest.mark.parametrize(
    ("code", "mod_index", "settings"),
    [
        ("biphase-l", 0.5, []),
        ("biphase-m", 0.7, ["signal.search_range=300k"]),
        ("nrz-l", 0.7, ["signal.remove_dc=false"]),
    ],
)
def test_a_carrier_at_0_hz_is_not_taken_for_dc(
    tmp_path, backend, resampler, code, mod_index, settings
):
    """The last is biphase that is received as half bits."""
    sent_as = code.replace("nrz", "biphase")
    capture = generate(tmp_path, sample_rate=1.6e6, ebn0=12, code=sent_as, mod_index=mod_index)
    capture.bit_rate *= 1 if code == sent_as else 2
    keys = [f"detector.backend={backend}", f"resampler.kind={resampler}", f"pcm.code={code}"]
    report = demodulate(capture, *keys, *settings)[1]["channels"][0]
    assert report["mod_index"] == pytest.approx(mod_index, abs=0.02)
    assert report["ebn0_db"] == pytest.approx(12 if code == sent_as else 9, abs=0.4)


def test_biphase_keeps_its_pairing_through_weak_constant_fill():
    data = random_bits(30 * 4096)
    data[np.arange(len(data)) % 4096 >= 512] = 0
    got, _ = receive(data, "biphase-l", 8)
    assert count_errors(data, unpack(got)) < 0.03 * len(data)  # a wrong pairing inverts it all


@pytest.mark.parametrize("code", CODES)
def test_a_mirrored_line_inverts_only_the_level_codes(code):
    data = random_bits(5000)
    got, _ = receive(data, code, 17, f"pcm.invert={code[-1] == 'l'}", is_mirrored=True)
    assert count_errors(data, unpack(got)) == 0


@pytest.mark.parametrize("code", CODES)
def test_the_generator_sends_each_code(tmp_path, code):
    shape = {"sync_pattern": "1F74E9498", "sync_bits": 33, "frame_bits": 500}
    capture = generate(tmp_path, 5000, ebn0=20, code=code, data="pn9", **shape)
    frames = capture.sent.reshape(-1, 500)
    assert (frames[:, :33] == unpack(bytes.fromhex("01F74E9498"))[7:]).all()
    assert np.packbits(frames[0, 33:]).tobytes().startswith(bytes.fromhex("FF83DF1732094ED1"))
    capture.bit_rate *= 2 if "biphase" in code else 1
    assert count_errors(encode(capture.sent, code), unpack(demodulate(capture)[0])) == 0


@pytest.mark.parametrize("code", ["rnrz-l", "biphase-l"])
def test_frames_come_right_way_up_from_a_weak_mirrored_link(code):
    sent = make_frames(300, np.random.default_rng(1), share_of_ones=0.3)
    data = np.concatenate([random_bits(333), sent.ravel(), random_bits(3000)])
    keys = [*FRAME_KEYS, "output.format=frames"]
    got, report = receive(data, code, 6 if code == "rnrz-l" else 9, *keys, is_mirrored=True)
    frames = unpack(got).reshape(-1, 512)
    assert 298 <= len(frames) <= 300
    wrong = frames != sent[-len(frames) :]
    assert wrong.mean() < 0.006
    status = report["frame_sync"]
    assert (status["frames"], status["sync_errors"]) == (len(frames), wrong[:, :32].sum())
    assert (status["polarity"], status["state"], status["lock_losses"]) == ("inverted", "search", 1)
    assert report["bert"] is None


@pytest.mark.parametrize(
    ("sent_as", "code", "found_in"),
    [("nrz-l", "rnrz-l", "line"), ("rnrz-l", "rnrz-l", "data"), ("nrz-m", "nrz-m", "data")],
)
def test_the_bert_counts_the_errors_that_are_there(sent_as, code, found_in):
    data = 1 - pseudo_noise(100_000)
    got, _ = receive(data, sent_as, 6)
    bert = receive(data, sent_as, 6, f"pcm.code={code}", "pcm.bert=pn15")[1]["bert"]
    errors = count_errors(data, unpack(got))
    assert errors > 100 and bert["errors"] == pytest.approx(errors, abs=8)
    assert bert["bits"] > 99_500 and bert["ber"] == pytest.approx(errors / 1e5, rel=0.1)
    assert (bert["found_in"], bert["polarity"], bert["slips"]) == (found_in, "inverted", 0)


def test_the_summary_tells_of_frames_and_errors(tmp_path):
    path = tmp_path / "inverted.iq"
    run("pcmfm", "gen", "-o", path, "--bits=8000", "--data=pn11", "--invert")
    flags = ["--format=ci16", "--sample-rate=56M", "--bit-rate=2M", "--set=pcm.bert=pn11"]
    flags += [f"--set={key}" for key in FRAME_KEYS]
    done = run("pcmfm", "demod", path, "-o", "-", *flags)
    assert done.stdout.startswith(bytes.fromhex("001FF3F87CCE013F"))
    assert "error rate 0.00e+00, 0 in 7" in done.stderr and "no frames were found" in done.stderr


@pytest.mark.parametrize("kind", ["msd", "trellis"])
@pytest.mark.parametrize("code", ["nrz-l", "nrz-m", "rnrz-l", "biphase-l", "biphase-s"])
def test_the_quality_metric_foretells_the_decoded_errors(backend, kind, code):
    data = random_bits(100_000)
    keys = [f"detector.backend={backend}", f"detector.kind={kind}", "output.format=dqe"]
    got, _ = receive(data, code, 7 if "biphase" in code else 4, *keys, "output.dqe_bits=1024")
    foretold, payloads = read_dqe(got, 1024)
    error_rate = count_errors(data, payloads.ravel()[: len(data)]) / len(data)
    assert 1 / 1.35 < foretold[:-1].mean() / error_rate < 1.35


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_quality_says_nothing_is_known_in_noise_and_little_in_a_fade(backend, resampler):
    scene = Scene(1)
    scene.wait(40_960)
    scene.send(Transmitter(bits=61_440, ebn0_db=13))
    scene.fade(61_440, 20_480)
    keys = [f"detector.backend={backend}", f"resampler.kind={resampler}"]
    soft = abs(np.frombuffer(scene.demodulate(*keys, "output.format=soft")[0], np.int8))
    assert not soft[:38_000].any() and soft[43_000:60_000].min() > 1
    assert soft[64_000:80_000].max() <= 1
    foretold, _ = read_dqe(scene.demodulate(*keys, "output.format=dqe")[0])
    assert (foretold[:9] == 0.5).all() and (foretold[16:19] == 0.5).all()
    assert (foretold[11:14] < 1e-6).all() and (foretold[21:24] < 1e-6).all()


@pytest.mark.parametrize(
    ("sample_rate", "settings"),
    [
        (260e3, []),
        (1e6, ["resampler.kind=fused"]),
        (1e6, ["pcm.code=biphase-m"]),
        (2.8e6, ["signal.search_range=500k"]),
        (2.8e6, ["signal.search_range=500k", "resampler.kind=fused"]),
        (33e6, []),
        (33e6, ["resampler.kind=fused", "detector.kind=trellis"]),
    ],
)
def test_a_frame_is_dated_to_a_quarter_of_a_bit(tmp_path, backend, sample_rate, settings):
    """The generator's first bit begins at its first sample; some are cut off here."""
    code = "biphase-m" if "pcm.code=biphase-m" in settings else "nrz-l"
    shape = {"sync_pattern": "FE6B2840", "frame_bits": 512, "code": code, "clock_ppm": 3000}
    capture = generate(tmp_path, 10_240 + EDGE_BITS, sample_rate=sample_rate, ebn0=20, **shape)
    samples_per_bit = sample_rate / (capture.bit_rate * 1.003)
    cut = round(100.6 * samples_per_bit)
    capture.path.write_bytes(capture.path.read_bytes()[4 * cut :])
    keys = [*FRAME_KEYS, "output.format=frames-json", f"input.start_time={START}", *settings]
    lines = read_lines(demodulate(capture, f"detector.backend={backend}", *keys)[0])

    assert len(lines) == 19
    for frame, line in enumerate(lines, 1):
        assert (
            bytes.fromhex(line["data"]) == np.packbits(capture.sent[512 * frame :][:512]).tobytes()
        )
        assert line["first_bit"] - lines[0]["first_bit"] == 512 * (frame - 1)
        off_samples = line["first_sample"] + cut - 512 * frame * samples_per_bit
        assert abs(off_samples) < max(samples_per_bit / 4, 1)
        since_ns = read_time_ns(line["time"]) - START_NS
        assert since_ns == round(line["first_sample"] * 1e9 / sample_rate)
        assert line["sync_errors"] == 0 and 15 < line["ebn0_db"] < 22


@pytest.mark.parametrize("ebn0_db", [9, 20])
@pytest.mark.parametrize("dropout_bits", [10, 100])
def test_quality_foretells_the_errors_of_short_dropouts(backend, ebn0_db, dropout_bits):
    scene = Scene(1)
    sent = scene.send(Transmitter(ebn0_db=ebn0_db))
    for start in range(5000, 95_000, 3001):
        scene.fade(start, dropout_bits)
    keys = [f"detector.backend={backend}", "resampler.kind=fused"]
    reception = scene.receive(*keys)
    errors = reception.wrong(sent).sum()
    by_soft_bits = np.sum(1 / (1 + np.exp(abs(reception.soft) / 8)))
    by_metric = 4096 * read_dqe(scene.demodulate(*keys, "output.format=dqe")[0])[0][:-1].sum()
    assert 1 / 1.7 < by_soft_bits / errors < 1.7 and 1 / 1.7 < by_metric / errors < 1.7


def test_a_signal_keeps_its_soft_signs_before_its_clock_shows(backend):
    scene = Scene(1)
    scene.send(Transmitter(bits=10_000, ebn0_db=16, data="mostly zeros", mod_index=0.3))
    keys = [f"detector.backend={backend}", "resampler.kind=fused", "signal.mod_index=0.3"]
    assert 0 not in scene.demodulate(*keys, "output.format=soft")[0]


def test_a_capture_without_a_time_starts_in_1970(tmp_path):
    capture = generate(tmp_path, 2048, sync_pattern="FE6B2840", frame_bits=512)
    lines = read_lines(demodulate(capture, *FRAME_KEYS, "output.format=frames-json")[0])
    assert lines[0]["time"] == "1970-01-01T00:00:00.000000000Z"


def test_chapter_10_holds_the_bits_with_their_time(tmp_path):
    capture = generate(tmp_path, 170_008, code="nrz-s")
    keys = ["pcm.code=nrz-s", f"input.start_time={START}", *FRAME_KEYS]
    packed, _ = demodulate(capture, *keys)
    data, report = demodulate(capture, *keys, "output.format=ch10")
    packets = read_ch10_file(data)
    assert pcm_bytes(packets) == packed + bytes(1)
    assert report["channels"][0]["outputs"][0]["bytes"] == len(data)
    assert b"P-1\\D2:100000;" in packets[0].data and b"P-1\\MF1:31;" in packets[0].data

    times = [packet for packet in packets if packet.kind == TIME]
    assert [time.time_ns - START_NS for time in times] == [0, 500_000_000, 1_500_000_000]
    assert len({time.time_ns - 100 * time.count for time in times}) == 1
    bits = 0
    for sequence, packet in enumerate(packet for packet in packets if packet.kind == PCM):
        assert packet.sequence == sequence and 8 * len(packet.data) <= capture.bit_rate / 10
        assert (packet.count - times[0].count) / 1e7 * capture.bit_rate == pytest.approx(
            bits, abs=0.25
        )
        bits += 8 * len(packet.data)
