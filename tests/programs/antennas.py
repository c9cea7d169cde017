"""Several antennas on one transmitter, and several receivers' streams of its bits.

Times are in bits and frequencies in bit rates. Nothing here shares code with `pcmfm gen`.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import as_flags, as_sets, run, unpack
from numpy.typing import NDArray
from transmitter import STEPS_PER_BIT, Bits, Reals, Samples, half_turns

BIT_RATE = 100_000
SAMPLES_PER_BIT = 4
FLAGS = as_flags(format="cf32", sample_rate=SAMPLES_PER_BIT * BIT_RATE, bit_rate=BIT_RATE)
Curve = Callable[[Reals], NDArray[Any] | float]


def steady(_: Reals) -> float:
    return 1.0


def between(first: float, end: float, inside: float = 1, outside: float = 0) -> Curve:
    return lambda time: np.where((time >= first) & (time < end), inside, outside)


def spin(period_bits: float, turn: float = 0) -> Curve:
    return lambda time: np.cos(2 * np.pi * (time / period_bits - turn))


@dataclass(frozen=True)
class Antenna:
    ebn0_db: float
    delay: float = 0
    carrier: float = 0.02
    clock_ppm: float = 0
    gain: Curve = steady  # both are functions of the transmitter's time
    noise_power: Curve = steady
    level: float = 0.1
    samples_per_bit: float = SAMPLES_PER_BIT
    mod_index: float = 0.7

    def receive(self, bits: Bits, rng: np.random.Generator) -> Samples:
        """From the same moment as any other antenna, until the last bit has reached this one."""
        rate = self.samples_per_bit * (1 + self.clock_ppm / 1e6)
        time = np.arange(round((len(bits) + self.delay) * rate)) / rate - self.delay
        steps = half_turns(bits, 0.7)
        cycles = self.mod_index / 2 * np.interp(time * STEPS_PER_BIT, np.arange(len(steps)), steps)
        cycles += rng.random() + self.carrier * time
        amplitude = np.sqrt(10 ** (self.ebn0_db / 10) / rate) * self.gain(time) * (time >= 0)
        noise = rng.standard_normal(2 * len(time), np.float32).view(np.complex64)
        samples = amplitude * np.exp(2j * np.pi * cycles)
        samples += noise * np.sqrt(self.noise_power(time) / 2)
        return np.asarray(self.level * samples, np.complex64)


def random_bits(rng: np.random.Generator, count: int) -> Bits:
    return rng.integers(0, 2, count, dtype=np.uint8)


def transmit(count: int, *antennas: Antenna) -> tuple[Bits, list[Samples]]:
    """Random bits, which their count seeds, and what each antenna receives of them."""
    rng = np.random.default_rng(count)
    bits = random_bits(rng, count)
    return bits, [antenna.receive(bits, rng) for antenna in antennas]


def run_on(
    folder: Path, verb: str, inputs: Sequence[Any], *flags: object, settings: Iterable[str] = ()
) -> tuple[bytes, dict[str, Any]]:
    """Writes each input to a file, and returns the output and the report."""
    paths = [folder / f"input-{index}" for index in range(len(inputs))]
    for path, data in zip(paths, inputs, strict=True):
        path.write_bytes(bytes(data))
    report = folder / "report.json"
    done = run("pcmfm", verb, *paths, "-o", "-", "--report", report, *flags, *as_sets(settings))
    return done.stdout, {**json.loads(report.read_text()), "log": done.stderr}


def combine(folder: Path, captures: Sequence[Samples], *sets: str) -> tuple[Bits, dict[str, Any]]:
    settings = ["detector.backend=cpu", *sets]
    output, report = run_on(folder, "demod", captures, *FLAGS, settings=settings)
    return unpack(output), report


def branches(status: dict[str, Any], member: str) -> list[Any]:
    return [each[member] for each in status["channels"][0]["diversity"]["inputs"]]


def wrong_bits(sent: Bits, received: Bits) -> NDArray[np.bool_]:
    """At the one alignment that fits best, so that a slip shows as a flood of errors."""
    size = 1 << (len(sent) + len(received)).bit_length()
    spectra = [np.fft.rfft(2.0 * bits - 1, size) for bits in (received, sent)]
    lag = int(np.argmax(np.fft.irfft(spectra[0] * spectra[1].conj(), size)))
    padded = np.full(size, 2, np.uint8)
    padded[: len(received)] = received
    return np.asarray(np.roll(padded, -lag)[: len(sent)] != sent)


def as_dqe(bits: Bits, error_rates: Reals, payload_bits: int = 4096) -> bytes:
    """With an error rate for each whole payload."""
    rates = np.clip(error_rates, 1e-12, 0.5)
    quality = np.minimum(np.rint(np.log10((1 - rates) / rates) * 65536 / 12), 65535)
    headers = np.stack([np.full(len(rates), 0xFAC4), np.zeros(len(rates)), quality], axis=1)
    payloads = np.packbits(bits[: len(rates) * payload_bits]).reshape(len(rates), -1)
    return np.hstack([headers.astype(">u2").view(np.uint8), payloads]).tobytes()
