"""The bits do not depend on how the input is cut into pieces."""

import random
import subprocess

import pytest
from common import PATIENCE_S, as_sets, command
from rig import SAMPLE_BYTES, demodulate, feed, generate

SEEDS = range(4)
CASES = [
    (400_000, []),
    (400_000, ["detector.kind=trellis", "output.format=soft"]),
    (900_000, ["signal.search_range=300k", "output.format=soft"]),
]


def noisy_capture(folder, seed, least_sample_rate=400_000):
    """Weak, so that the least difference in arithmetic would change some decision."""
    rng = random.Random(seed)
    format = list(SAMPLE_BYTES)[seed % len(SAMPLE_BYTES)]
    sample_rate = rng.randrange(least_sample_rate, 2_000_000)
    return generate(folder, 20_000, format, sample_rate, ebn0=3, seed=seed, clock_ppm=300)


def pieces(data, seed):
    """From empty to thousands of bits long, and mostly not whole samples."""
    rng = random.Random(seed)
    start = 0
    while start < len(data):
        end = start + int(2 ** rng.uniform(-1, 16))
        yield data[start:end]
        start = end


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("least_sample_rate", "settings"), CASES)
def test_pieces_on_standard_input(tmp_path, spawn, seed, least_sample_rate, settings):
    capture = noisy_capture(tmp_path, seed, least_sample_rate)
    flags = [*capture.flags, *as_sets(["detector.backend=cpu", *settings])]
    words = command("pcmfm", "demod", "-", "-o", tmp_path / "cut.bits", *flags)
    demod = spawn(words, stdin=subprocess.PIPE)
    for piece in pieces(capture.path.read_bytes(), seed):
        feed(demod.stdin, piece)
    demod.stdin.close()

    assert demod.wait(PATIENCE_S) == 0
    assert (tmp_path / "cut.bits").read_bytes() == demodulate(capture, *settings)[0]


@pytest.mark.threaded
@pytest.mark.parametrize("seed", SEEDS)
def test_frames_over_pull(tmp_path, station, seed):
    capture = noisy_capture(tmp_path, seed)
    station.start(capture, "input.socket=pull", "input.buffer_ms=7")
    # Frames of one message arrive together. A sender that is held up between two messages makes a
    # pause, and that may change a few bits.
    station.open_sender("pull").send_multipart([*pieces(capture.path.read_bytes(), seed)])
    station.wait_for_capture(capture.samples, capture.sent)

    assert station.stop() == demodulate(capture)[0]
