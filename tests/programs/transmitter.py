"""A PCM/FM transmitter with every fault that the receiver is held to bear.

It shares no code with `pcmfm gen`. Times are in bits and frequencies in bit rates, both nominal.
"""

from dataclasses import dataclass, replace
from math import factorial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]
Reals = NDArray[np.float64]
Samples = NDArray[np.complex64]

SYNC_PATTERN = np.unpackbits(np.frombuffer(bytes.fromhex("FE6B2840"), np.uint8))
STEPS_PER_BIT = 16  # at which the phase is worked out
FILTER_REACH_BITS = 4
POLES = 6
HALF_POWER_RADIANS = 2.7034  # of that Bessel filter, when its delay is 1


@dataclass(frozen=True)
class Fill:
    """Frames of a sync pattern and some live bits, and then one word over and over."""

    word: str
    live_bits: int  # the pattern's among them
    frame_bits: int


@dataclass(frozen=True)
class Transmitter:
    bits: int = 100_000
    ebn0_db: float = 15
    data: Literal["random", "mostly zeros", "runs of 500"] | Fill = "random"
    mod_index: float = 0.7
    filter_cutoff: float = 0.7
    carrier: float = 0.02
    doppler_per_bit: float = 0
    vibration_deviation: float = 0  # of the carrier, either way
    vibration_rate: float = 0.01
    phase_noise_degrees: float = 0  # a random walk's step in each bit
    clock_error: float = 5e-5
    clock_drift: float = 0  # from the first bit to the last
    clock_step: float = 0  # half way through


def make_bits(transmitter: Transmitter, rng: np.random.Generator) -> Bits:
    share_of_ones = 0.15 if transmitter.data == "mostly zeros" else 0.5
    bits = (rng.random(transmitter.bits) < share_of_ones).astype(np.uint8)
    if transmitter.data == "runs of 500":
        for start in range(300, len(bits), 1100):
            bits[start : start + 500] = bits[start]
    if isinstance(fill := transmitter.data, Fill):
        frame = np.resize([int(bit) for bit in fill.word], fill.frame_bits).astype(np.uint8)
        frame[: len(SYNC_PATTERN)] = SYNC_PATTERN
        place = np.arange(len(bits)) % fill.frame_bits
        bits = np.where((place >= len(SYNC_PATTERN)) & (place < fill.live_bits), bits, frame[place])
    return bits


def bessel_taps(cutoff: float) -> Reals:
    """The impulse response, with its delay taken out."""
    count = 2 * FILTER_REACH_BITS * STEPS_PER_BIT + 1
    s = 1j * HALF_POWER_RADIANS * np.fft.rfftfreq(count, 1 / STEPS_PER_BIT) / cutoff
    powers = range(POLES, -1, -1)
    polynomial = [
        factorial(2 * POLES - k) / (2 ** (POLES - k) * factorial(k) * factorial(POLES - k))
        for k in powers
    ]
    response = polynomial[-1] / np.polyval(polynomial, s) * np.exp(s)
    return np.fft.fftshift(np.fft.irfft(response, count))


def half_turns(bits: Bits, cutoff: float) -> Reals:
    """The phase in units of pi h, at every step from the start of the first bit."""
    levels = np.repeat(2.0 * bits - 1, STEPS_PER_BIT)
    filtered = np.convolve(levels, bessel_taps(cutoff))[FILTER_REACH_BITS * STEPS_PER_BIT :]
    return np.cumsum(np.append(0, filtered / STEPS_PER_BIT))


def transmit(
    transmitter: Transmitter,
    samples_per_bit: float,
    rng: np.random.Generator,
    bits: Bits | None = None,
) -> tuple[Bits, Samples]:
    """Without noise, at the level that gives the Eb/N0 in noise of power 1. Bits that are given
    take the place of the transmitter's own."""
    bits = make_bits(transmitter, rng) if bits is None else bits
    tx = replace(transmitter, bits=len(bits))
    duration = tx.bits / (1 + tx.clock_error)
    time = (rng.random() + np.arange(int(duration * samples_per_bit))) / samples_per_bit
    sent = time * (1 + tx.clock_error + tx.clock_drift * (time / duration - 1) / 2)
    sent += tx.clock_step * np.maximum(time - duration / 2, 0)

    steps = half_turns(bits, tx.filter_cutoff)
    cycles = tx.mod_index / 2 * np.interp(sent * STEPS_PER_BIT, np.arange(len(steps)), steps)
    cycles += rng.random() + (tx.carrier + tx.doppler_per_bit * time / 2) * time
    if tx.vibration_deviation:
        radians_per_bit = 2 * np.pi * tx.vibration_rate
        cycles += tx.vibration_deviation / radians_per_bit * np.sin(radians_per_bit * time)
    if tx.phase_noise_degrees:
        walk = np.cumsum(rng.normal(0, tx.phase_noise_degrees / 360, tx.bits + 1))
        cycles += np.interp(sent, np.arange(len(walk)), walk)

    radians = (2 * np.pi * (cycles % 1)).astype(np.float32)
    amplitude = np.float32(np.sqrt(10 ** (tx.ebn0_db / 10) / samples_per_bit))
    return bits, amplitude * (np.cos(radians) + np.complex64(1j) * np.sin(radians))
