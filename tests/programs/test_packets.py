"""Single packets, whose frames no further pattern bears out."""

import json

import numpy as np
import pytest
from common import as_flags, as_sets, run, unpack
from transmitter import Transmitter, transmit

SAMPLES_PER_BIT = 4
PATTERN = unpack(bytes.fromhex("EB90"))
KEYS = ["pcm.sync_pattern=EB90", "pcm.check_frames=0", "pcm.flywheel_frames=0"]


def make_noise(bits, rng):
    parts = rng.standard_normal(2 * SAMPLES_PER_BIT * bits, np.float32)
    return (np.float32(0.5**0.5) * parts).view(np.complex64)


def frames_in(samples, frame_bits, *settings, report="/dev/null"):
    flags = as_flags(format="cf32", sample_rate=SAMPLES_PER_BIT * 2e6, bit_rate=2e6)
    keys = as_sets([*KEYS, f"pcm.frame_bits={frame_bits}", "output.format=frames", *settings])
    words = ["-", "-o", "-", "--report", report, *flags, *keys]
    done = run("pcmfm", "demod", *words, input=samples.tobytes())
    return unpack(done.stdout).reshape(-1, frame_bits)


def make_packet(bits, ebn0_db, rng):
    data = np.r_[rng.integers(0, 2, 8), PATTERN, rng.integers(0, 2, bits - 12)].astype(np.uint8)
    transmitter = Transmitter(ebn0_db=ebn0_db, carrier=rng.uniform(-0.2, 0.2))
    samples = transmit(transmitter, SAMPLES_PER_BIT, rng, data)[1]
    return data[8:-4], samples + make_noise(bits + 13, rng)[: len(samples)]


@pytest.mark.parametrize("detector", ["msd", "trellis"])
def test_noise_gives_no_frame(tmp_path, detector):
    """By its patterns alone, this much would give about 15."""
    rng = np.random.default_rng(1)
    sent, packet = make_packet(256, 20, rng)
    samples = np.r_[make_noise(250_000, rng), packet, make_noise(250_000, rng)]
    frames = frames_in(samples, 256, f"detector.kind={detector}", report=tmp_path / "report")
    assert np.array_equal(frames, [sent])
    counted = json.loads((tmp_path / "report").read_text())["channels"][0]["frame_sync"]
    assert 5 <= counted["noise_frames"] <= 30


@pytest.mark.parametrize(
    ("bits", "frame_bits", "ebn0_db"), [(64, 64, 14), (128, 128, 8), (512, 512, 6), (128, 1024, 12)]
)
def test_short_or_weak_packets_give_their_frames(bits, frame_bits, ebn0_db):
    rng = np.random.default_rng(bits)
    packets = [make_packet(bits, ebn0_db, rng) for _ in range(30)]
    parts = [part for _, samples in packets for part in (samples, make_noise(2000, rng))]
    frames = frames_in(np.concatenate(parts), frame_bits)[:, :bits]
    found = sum((frames != sent).mean(axis=1).min() < 0.05 for sent, _ in packets)
    assert found >= 26 and len(frames) <= found + 1
