"""A noisy signal whose end joins its start, so that a benchmark can repeat it for any length."""

from dataclasses import dataclass

import numpy as np
from common import unpack
from transmitter import FILTER_REACH_BITS, STEPS_PER_BIT, Bits, half_turns

LAP_BITS = 204_800
EBN0_DB = 7
WORST_ERROR_RATE = 1e-3  # three times MSD-7's, with perfect synchronisation
MOD_INDEX = 0.7
FILTER_CUTOFF = 0.7
LEVEL = 0.2  # of full scale
CARRIER_PERIOD = 128  # samples, in which every carrier makes a whole number of cycles
CYCLES_APART = 10  # at 56 MS/s, 4.375 MHz; less if that many channels would not fit
CHANNEL_LAG_BITS = 10_000  # between neighbours' data, so that each has bits of its own
EDGE_BITS = 32
ANTENNA_LAG_BITS = 700.3  # of each antenna behind the one before
ANTENNA_OFFSET_BIT_RATES = 0.011  # likewise, between their carriers


@dataclass(frozen=True)
class Lap:
    samples: bytes  # ci16
    sent: list[Bits]
    carriers: list[float]  # in cycles a sample

    def error_rate(self, channel: int, packed: bytes) -> float:
        """At the one alignment that fits the start best, so that a slip is a flood of errors."""
        received = unpack(packed)[EDGE_BITS:-EDGE_BITS]
        lap_bits = len(self.sent[channel])
        if len(received) < lap_bits:
            return 1
        lags = (np.roll(self.sent[channel], -lag) for lag in range(2 * EDGE_BITS))
        sent = min(lags, key=lambda bits: np.count_nonzero(bits != received[:lap_bits]))
        laps = np.split(received, range(lap_bits, len(received), lap_bits))
        return sum(np.count_nonzero(lap != sent[: len(lap)]) for lap in laps) / len(received)


def make_lap(
    samples_per_bit: float, channels: int = 1, lap_bits: int = LAP_BITS, antenna: int = 0
) -> Lap:
    """Each antenna gets the same bits, with a delay, a carrier and noise of its own."""
    rng = np.random.default_rng(1)
    bits = rng.permutation(np.arange(lap_bits) % 2).astype(np.uint8)  # balanced, to end in phase
    turns = half_turns(np.pad(bits, FILTER_REACH_BITS, "wrap"), FILTER_CUTOFF)
    times = FILTER_REACH_BITS + np.arange(round(lap_bits * samples_per_bit)) / samples_per_bit
    phase = np.pi * MOD_INDEX * np.interp(times * STEPS_PER_BIT, np.arange(len(turns)), turns)
    power = 10 ** (EBN0_DB / 10) / samples_per_bit  # in noise of power 1
    signal = (np.sqrt(power) * np.exp(1j * phase)).astype(np.complex64)
    if antenna:
        rng = np.random.default_rng(1 + antenna)
        cycles = round(antenna * ANTENNA_OFFSET_BIT_RATES * lap_bits)
        signal = np.roll(signal, round(antenna * ANTENNA_LAG_BITS * samples_per_bit))
        signal *= np.exp(2j * np.pi * cycles * np.arange(len(signal)) / len(signal))

    parts = rng.standard_normal(2 * len(signal), np.float32) * np.float32(np.sqrt(0.5))
    total = parts.view(np.complex64).reshape(-1, CARRIER_PERIOD)
    apart = min(CYCLES_APART, CARRIER_PERIOD // channels)
    carriers = [(n - (channels - 1) / 2) * apart / CARRIER_PERIOD for n in range(channels)]
    lags = [n * CHANNEL_LAG_BITS for n in range(channels)]
    for carrier, lag in zip(carriers, lags, strict=True):
        tone = np.exp(2j * np.pi * carrier * np.arange(CARRIER_PERIOD)).astype(np.complex64)
        total += np.roll(signal, round(lag * samples_per_bit)).reshape(total.shape) * tone
    parts *= 32768 * LEVEL / np.sqrt(1 + channels * power)
    return Lap(parts.round().astype("<i2").tobytes(), [np.roll(bits, n) for n in lags], carriers)
