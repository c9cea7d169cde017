"""The error rate of coherent sequence detection, which no receiver can beat."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from math import erfc, sqrt

import numpy as np
from transmitter import STEPS_PER_BIT, half_turns

MOD_INDEX = 0.7
FILTER_CUTOFF = 0.7
LONGEST_EVENT_BITS = 6  # longer ones add under 1 % from 6 dB up


def error_events() -> Iterator[tuple[int, ...]]:
    """Each way in which a path can leave the true one and then first rejoin it.

    A 1 is a sent 1 taken for a 0, and a -1 the reverse. Mirror images are left out.
    """
    for length in range(2, LONGEST_EVENT_BITS + 1):
        for rest in product((-1, 0, 1), repeat=length - 1):
            apart = np.cumsum((1, *rest))
            if apart[-1] == 0 and apart[:-1].all():
                yield (1, *rest)


@cache
def distances() -> list[tuple[float, int]]:
    """Each event's squared distance, in units of 2 Eb, and its number of wrong bits."""
    found = []
    for event in error_events():
        misses = np.pad(event, 4)
        sent, taken = (
            half_turns((misses == miss).astype(np.uint8), FILTER_CUTOFF) for miss in (1, -1)
        )
        distance = np.sum(1 - np.cos(np.pi * MOD_INDEX * (sent - taken))) / STEPS_PER_BIT
        found.append((float(distance), int(np.count_nonzero(misses))))
    return found


def coherent_error_rate(ebn0_db: float) -> float:
    """By the union bound. An event of w wrong bits, or its mirror, fits 2 in 2^w of all data."""
    ebn0 = 10 ** (ebn0_db / 10)
    return sum(
        wrong * 2 / 2.0**wrong * erfc(sqrt(distance * ebn0 / 2)) / 2
        for distance, wrong in distances()
    )
