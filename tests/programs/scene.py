"""A capture that is put together piece by piece, and what `pcmfm demod` makes of it."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import as_flags, as_sets, run
from numpy.typing import NDArray
from transmitter import Bits, Samples, Transmitter, transmit

BIT_RATE_HZ = 100_000
FURTHEST_SLIP_BITS = 2000  # the count runs free in noise
# Keys for every scene, so that another path through the receiver can be held to the same links.
USUAL_SETTINGS = ["detector.backend=cpu", *os.environ.get("PCMFM_SET", "").split()]
WHOLLY_ON_A_GPU = ("detector.backend=cuda", "resampler.kind=fused")


@dataclass
class Sent:
    bits: Bits
    start_bit: int  # of the scene, at the nominal rate


@dataclass
class Reception:
    soft: NDArray[np.int8]
    report: dict[str, Any]

    def find(self, sent: Sent) -> NDArray[np.int8]:
        """The soft bits at the one place where they fit best, so a slip is a flood of errors."""
        reach = FURTHEST_SLIP_BITS
        padded = np.pad(self.soft, (reach, reach + len(sent.bits)))
        near = padded[sent.start_bit : sent.start_bit + len(sent.bits) + 2 * reach]
        size = 1 << len(near).bit_length()
        pattern = np.fft.rfft(sent.bits - sent.bits.mean(), size)
        fits = np.fft.irfft(np.fft.rfft(np.sign(near), size) * pattern.conj(), size)
        return near[int(fits[: 2 * reach].argmax()) :][: len(sent.bits)]

    def wrong(self, sent: Sent) -> NDArray[np.bool_]:
        return np.asarray(np.sign(self.find(sent)) != 2 * sent.bits.astype(np.int8) - 1)

    def bits_to_lock(self, sent: Sent) -> int:
        """Until the first lock that lasts 1000 bits. Without lock, no soft bit is beyond 1."""
        sure = np.flatnonzero(abs(self.find(sent)) > 1)
        ends = np.append(sure[:-1][np.diff(sure) > 16], sure[-1:])
        starts = np.append(sure[:1], sure[1:][np.diff(sure) > 16])
        return int(min(starts[ends - starts >= 1000], default=len(sent.bits)))


class Scene:
    def __init__(self, seed: int, samples_per_bit: float = 8) -> None:
        self.rng = np.random.default_rng(seed)
        self.samples_per_bit = samples_per_bit
        self.samples: Samples = np.zeros(0, np.complex64)

    def count_samples(self, bits: float) -> int:
        return round(bits * self.samples_per_bit)

    def noise(self, count: int) -> Samples:
        parts = self.rng.standard_normal(2 * count, np.float32) * np.float32(np.sqrt(0.5))
        return parts.view(np.complex64)

    def append(self, samples: Samples) -> None:
        self.samples = np.concatenate([self.samples, samples])

    def wait(self, bits: float) -> None:
        self.append(self.noise(self.count_samples(bits)))

    def send(self, transmitter: Transmitter, gain_db: float = 0, bits: Bits | None = None) -> Sent:
        """The gain is the radio's, and raises the noise too."""
        bits, signal = transmit(transmitter, self.samples_per_bit, self.rng, bits)
        start_bit = round(len(self.samples) / self.samples_per_bit)
        self.append((signal + self.noise(len(signal))) * np.float32(10 ** (gain_db / 20)))
        return Sent(bits, start_bit)

    def interfere(self, transmitter: Transmitter) -> None:
        """Adds a signal from the start of the scene."""
        signal = transmit(transmitter, self.samples_per_bit, self.rng)[1][: len(self.samples)]
        self.samples[: len(signal)] += signal

    def fade(self, start_bit: int, bits: int) -> None:
        faded = self.samples[self.count_samples(start_bit) :][: self.count_samples(bits)]
        faded[:] = self.noise(len(faded))

    def demodulate(self, *settings: str) -> tuple[bytes, dict[str, Any]]:
        """The output and the channel's report; on the CPU, unless the settings say otherwise."""
        sample_rate = self.samples_per_bit * BIT_RATE_HZ
        flags = as_flags(format="cf32", sample_rate=sample_rate, bit_rate=BIT_RATE_HZ)
        flags += as_sets([*USUAL_SETTINGS, *settings])
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.json")
            words = ["demod", "-", "-o", "-", "--report", report, *flags]
            done = run("pcmfm", *words, input=self.samples.tobytes())
            return done.stdout, json.loads(report.read_text())["channels"][0]

    def receive(self, *settings: str) -> Reception:
        """Where the soft bits say that nothing is known, the hard ones give them a sign."""
        output, report = self.demodulate(*settings, "output.format=soft")
        soft = np.frombuffer(output, np.int8)
        if not soft.all():
            hard = np.frombuffer(self.demodulate(*settings, "output.format=unpacked")[0], np.int8)
            soft = np.where(soft == 0, 2 * hard - 1, soft).astype(np.int8)
        return Reception(soft, report)


def low_pass(samples: NDArray[Any], cutoff_bit_rates: float) -> NDArray[Any]:
    """At 8 samples a bit."""
    taps = np.sinc(np.arange(-32, 33) * 2 * cutoff_bit_rates / 8) * np.hanning(65)
    return np.convolve(samples, taps / taps.sum(), "same").astype(samples.dtype)


def search_range(bit_rates: float) -> str:
    return f"signal.search_range={bit_rates * BIT_RATE_HZ}"
