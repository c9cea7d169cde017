"""The antennas of `pcmfm gen`, and their spin and fading, measured from the samples."""

import numpy as np
import pytest
import zmq
from common import PATIENCE_S, command, count_errors, run, unpack

BITS, PER_BIT, BIT_RATE = 4000, 8, 1000
SAMPLE_RATE = PER_BIT * BIT_RATE
RATES = f"--format cf32 --sample-rate {SAMPLE_RATE} --bit-rate {BIT_RATE}"
TIME_S = np.arange(BITS * PER_BIT) / SAMPLE_RATE


def words(flags, antennas=()):
    return [*f"gen {RATES} --bits {BITS} {flags}".split(), *(f"--antenna={a}" for a in antennas)]


def plain(flags=""):
    return np.frombuffer(run("pcmfm", *words(f"-o - {flags}")).stdout, np.complex64)


@pytest.fixture
def captures(tmp_path):
    def make(*antennas, flags=""):
        run("pcmfm", *words(f"--force -o {{antenna}}.iq {flags}", antennas), cwd=tmp_path)
        names = "abcdefgh"[: len(antennas)]
        return [np.fromfile(tmp_path / f"{name}.iq", np.complex64) for name in names]

    return make


def coherence(one, other):
    return abs(np.vdot(one, other)) / np.linalg.norm(one) / np.linalg.norm(other)


def test_the_first_antenna_is_the_signal_without_the_flag(captures):
    flags = "--ebn0 6 --echo 0.5,1.5 --impulses 10,50 --seed 7"
    assert np.array_equal(captures("0", "-3,20", flags=flags)[0], plain(flags))


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--code biphase-l",
        "--echo 0.7,2.25,40 --echo 0.3,100",
        "--clock-wander 20,1100 --echo 0.5,3",
        "--bursts 300,700 --phase-hits 170 --vibration 50,3",
        "--spin 1.7",
    ],
)
def test_a_delay_moves_all_that_the_transmitter_does(captures, flags):
    delay = round(333.375 * PER_BIT)
    [early], [late] = (captures(antenna, flags=flags) for antenna in ("0", "0,333.375"))
    assert len(late) == len(early) + delay
    # An echo begins with whatever was sent before the first bit.
    assert coherence(early[1000:], late[delay + 1000 :]) > 0.999


def test_a_delay_may_be_less_than_a_sample(captures):
    fine = plain(f"--sample-rate {10 * SAMPLE_RATE}")
    [late] = captures(f"0,{0.7 / PER_BIT}")
    matches = [coherence(fine[10 - tenths :: 10][50:9000], late[51:9001]) for tenths in range(10)]
    assert np.argmax(matches) == 7
    assert max(matches) > 0.9999


def test_delayed_antennas_get_the_same_random_bits_before_the_first(captures):
    late, later = captures("0,500", "0,800")
    assert coherence(late[100:4000], later[2500:6400]) > 0.9999
    assert np.mean(np.angle(late[1:4000] / late[:3999]) > 0) == pytest.approx(0.5, abs=0.1)


def test_the_carrier_adds_to_the_frequency_offset(captures):
    first, second = captures("0", "0,0,-123.5", flags="--frequency-offset 400")
    assert coherence(first, plain() * np.exp(2j * np.pi * 400 * TIME_S)) > 0.9999
    assert coherence(second, plain() * np.exp(2j * np.pi * 276.5 * TIME_S)) > 0.9999


def test_a_fast_clock_takes_more_samples_of_the_same_signal(captures):
    first, fast = captures("0", "0,0,0,2500", flags="--frequency-offset 400")
    assert len(fast) == pytest.approx(1.0025 * len(first), abs=1)
    assert coherence(first[::400], fast[::401][:80]) > 0.9999


def test_each_antenna_has_its_eb_n0_and_its_own_noise(captures):
    clean, noises = plain(), []
    for samples, ebn0_db in zip(
        captures("0", "-4", "5", flags="--ebn0 9"), (9, 5, 14), strict=True
    ):
        signal = clean * np.vdot(clean, samples) / np.vdot(clean, clean)
        noises.append(samples - signal)
        ratio = np.mean(abs(signal) ** 2) / np.mean(abs(noises[-1]) ** 2)
        assert 10 * np.log10(ratio * PER_BIT) == pytest.approx(ebn0_db, abs=0.2)
        assert 10 * np.log10(np.mean(abs(samples) ** 2)) == pytest.approx(-14, abs=0.1)
    spectra = np.fft.fft(noises) / np.linalg.norm(noises, axis=1, keepdims=True)
    at_any_lag = np.fft.ifft(spectra * np.roll(spectra, 1, axis=0).conj())
    assert abs(at_any_lag).max() < 0.03


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_spin_passes_through_evenly_spread_polarisations(captures, count):
    for index, samples in enumerate(captures(*"0" * count, flags="--spin 3")):
        expected = np.cos(2 * np.pi * 3 * TIME_S - np.pi * index / count)
        assert abs(samples / plain() - expected).max() < 0.001


def test_fading_is_rayleigh_with_clarkes_spectrum_and_independent(captures):
    clean = plain("--bits 40k")
    gains = [each[::16] / clean[::16] for each in captures(*"0000", flags="--bits 40k --fading 25")]
    powers = abs(np.array(gains)) ** 2
    assert powers.mean(axis=1) == pytest.approx(1, abs=0.1)
    for level in (0.01, 0.1, 1, 3):
        assert np.mean(powers < level) == pytest.approx(1 - np.exp(-level), rel=0.15)

    frequencies_hz = np.fft.fftfreq(len(gains[0]), 16 / SAMPLE_RATE)
    for gain in gains:
        spectrum = abs(np.fft.fft(gain * np.hanning(len(gain)))) ** 2
        assert spectrum[abs(frequencies_hz) > 25.2].sum() < 1e-4 * spectrum.sum()
        spread_hz = np.sqrt(np.average(frequencies_hz**2, weights=spectrum))
        assert spread_hz == pytest.approx(25 / np.sqrt(2), rel=0.05)
    assert max(coherence(gains[a], gains[b]) for a in range(4) for b in range(a)) < 0.15
    assert abs(np.corrcoef(powers) - np.eye(4)).max() < 0.15


def test_demod_finds_the_saved_bits_in_the_captures(captures, tmp_path):
    captures("0", "0,60.5,30,-40", flags="--bits 30k --ebn0 14 --spin 0.5 --save-bits sent")
    sent = unpack((tmp_path / "sent").read_bytes())
    done = run("pcmfm", "demod", "a.iq", "b.iq", "-o", "-", *RATES.split(), cwd=tmp_path)
    assert len(sent) == 30_000
    assert count_errors(sent, unpack(done.stdout)) == 0


def test_the_saved_bits_leave_out_a_delay(captures, tmp_path):
    captures("0", flags="--save-bits prompt")
    captures("0,77.7,0,900", flags="--save-bits late")
    assert (tmp_path / "late").read_bytes() == (tmp_path / "prompt").read_bytes()


def test_each_endpoint_gets_what_its_file_would(captures, sockets, spawn):
    antennas, endpoints = ("0", "-2,10.5,30,500"), [sockets.endpoint(name) for name in "ab"]
    expected = [each.tobytes() for each in captures(*antennas, flags="--ebn0 9")]
    flags = f"--ebn0 9 --unpaced --endpoint {endpoints[0]} --next-endpoint {endpoints[1]}"
    gen = spawn(command("pcmfm", *words(flags, antennas)))
    receivers = [sockets.open(zmq.SUB) for _ in endpoints]
    for receiver, endpoint in zip(receivers, endpoints, strict=True):
        receiver.rcvhwm = 0
        receiver.subscribe(b"")
        receiver.connect(endpoint)
    for receiver, samples in zip(receivers, expected, strict=True):
        received = b""
        while len(received) < len(samples):
            received += receiver.recv()
        assert received == samples
    assert gen.wait(PATIENCE_S) == 0


TWO = "--antenna 0 --antenna 0"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (f"-o x {TWO}", "expected {antenna} in the path"),
        (f"-o {{antenna}} {TWO} --save-bits b", "the same file"),
        ("-o {antenna}" + " --antenna 0" * 9, "at most 8"),
        ("-o x --antenna 0,-1", "--antenna: BITS"),
        ("-o x --antenna 0,0,0,0,0", "expected DB[,BITS[,HZ[,PPM]]]"),
        ("-o x --antenna -3", "counts from --ebn0"),
        ("-o x --antenna 0,0,3k --frequency-offset 3k", "-4000 to 4000 Hz in all"),
        ("-o x --antenna 0,0,0,-100 --bit-rate 4k", "--antenna: PPM"),
        ("-o x --spin 20 --fading 20", "at most 31.25 Hz"),
        ("-o x --discriminator 2k --spin 1", "expected no --antenna, --spin or --fading"),
        ("-o x --next-endpoint ipc://b", "--next-endpoint: expected --endpoint"),
        (f"--endpoint ipc://a {TWO}", "one of these for each further --antenna"),
        (f"--endpoint ipc://a --next-endpoint b {TWO}", '--next-endpoint: "b" is not accepted'),
        (f"--endpoint ipc://a --next-endpoint ipc://a {TWO}", "given twice"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(tmp_path, flags, complaint):
    assert complaint in run("pcmfm", *words(flags), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
