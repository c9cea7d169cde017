"""The receiver that ours is compared with, at its best: it is told the carrier and the clock."""

import numpy as np
from transmitter import Bits, Samples

# In bit rates. These did best on a steady carrier, for an error rate of 1e-5.
FILTER_HALF_WIDTH = 0.6
FILTER_REACH_BITS = 3
SUMMED_SHARE_OF_BIT = 0.75


def discriminate(
    samples: Samples, samples_per_bit: int, half_width: float = FILTER_HALF_WIDTH
) -> Bits:
    """Filters, takes the phase's steps, and sums them over the middle of each bit.

    The carrier is at 0 Hz, and the first bit begins within a sample of the first sample.
    """
    reach = FILTER_REACH_BITS * samples_per_bit
    times = np.arange(-reach, reach + 1) / samples_per_bit
    taps = (np.sinc(2 * half_width * times) * np.hanning(len(times))).astype(np.float32)
    filtered = np.convolve(samples, taps, "same")
    steps = np.angle(filtered[1:] * filtered[:-1].conj())
    by_bit = np.resize(steps, (len(samples) // samples_per_bit, samples_per_bit))
    skipped = round((1 - SUMMED_SHARE_OF_BIT) / 2 * samples_per_bit)
    return np.asarray(by_bit[:, skipped : samples_per_bit - skipped].sum(axis=1) > 0, np.uint8)


def fewest_errors(samples: Samples, samples_per_bit: int, sent: Bits) -> int:
    """With the best of three filters, since a carrier that wanders needs a wider one."""
    return min(
        int(np.count_nonzero(discriminate(samples, samples_per_bit, half_width) != sent))
        for half_width in (FILTER_HALF_WIDTH, 0.8, 1)
    )
