"""Measures the error rate of one, two and four equal antennas, and plots it beside the ideal."""

import sys
import tempfile
from itertools import chain, count
from math import log10
from multiprocessing import Pool
from pathlib import Path

from antennas import wrong_bits
from ber import ENOUGH_ERRORS, LAST_RATE, LINK, RUN_BITS, STEP_DB, UNTOLD, ebn0_db_for
from common import EDGE_BITS, as_sets, count_errors, run, unpack
from plot import Curve, draw_antennas
from report import print_table
from transmitter import Bits

# Each has a delay in bits, a carrier and a clock of its own, and the receiver is told none of them.
ANTENNAS = ("0", "0,137.4,9k,20", "0,1000.7,-30k,-35", "0,2500.2,4k,12")
COUNTS = (1, 2, 4)
DETECTORS = {"MSD-7": [], "Trellis": ["detector.kind=trellis"]}
RATES = {"1e-3": 1e-3, "1e-5": 1e-5, "1e-6": 1e-6}
LEAST_GAIN_DB = 2.8  # of two antennas

# Of all antennas together. Every curve has the same points, so the error of interpolating between
# them cancels in a gain. Low rates take long, so there is one point near each that is tabulated.
SUMS_DB = (2, 4, 5, 6, 7, 8, 8.75, 9.9)
MOST_BITS = 35_000_000  # these fix a gain to about 0.06 dB at 1e-5, and to 0.15 dB at 1e-6


def count_wrong(sent: Bits, received: Bits) -> int:
    """The output is longer if it follows a delayed antenna. Only then is its place sought."""
    if len(received) == len(sent):
        return count_errors(sent, received)
    return int(wrong_bits(sent, received)[EDGE_BITS : -2 * EDGE_BITS].sum())


def measure_rates(antennas: int, ebn0_db: float, first_seed: int) -> dict[str, float]:
    """All detectors get the same signals."""
    errors, bits = dict.fromkeys(DETECTORS, 0), 0
    with tempfile.TemporaryDirectory() as folder:
        saved, seeds = Path(folder, "sent.bits"), count(first_seed)
        signal = [f"--bits={RUN_BITS}", f"--ebn0={ebn0_db}", "--save-bits", saved, *UNTOLD, *LINK]
        signal += [f"--antenna={antenna}" for antenna in ANTENNAS[:antennas]]
        while min(errors.values()) < ENOUGH_ERRORS and bits < MOST_BITS:
            output = Path(folder, "{antenna}.iq")
            run("pcmfm", "gen", "--force", "-o", output, f"--seed={next(seeds)}", *signal)
            captures, sent = sorted(Path(folder).glob("*.iq")), unpack(saved.read_bytes())
            for name, settings in DETECTORS.items():
                done = run("pcmfm", "demod", *captures, "-o", "-", *as_sets(settings), *LINK)
                errors[name] += count_wrong(sent, unpack(done.stdout))
            bits += RUN_BITS - 3 * EDGE_BITS
    print(f"{antennas} at {ebn0_db:.2f} dB: {errors} errors in {bits} bits", file=sys.stderr)
    return {name: wrong / bits for name, wrong in errors.items()}


def measure_curves(antennas: int) -> dict[str, Curve]:
    curves: dict[str, Curve] = {name: {} for name in DETECTORS}
    for sum_db in chain(SUMS_DB, count(SUMS_DB[-1] + STEP_DB, STEP_DB)):
        ebn0_db = sum_db - 10 * log10(antennas)
        for name, rate in measure_rates(antennas, ebn0_db, round(10_000 * sum_db)).items():
            curves[name][ebn0_db] = max(rate, 1 / MOST_BITS)  # a rate of 0 has no logarithm
        if all(min(curve.values()) <= LAST_RATE for curve in curves.values()):
            break
        if sum_db > SUMS_DB[-1] + 2:
            raise RuntimeError(f"{antennas} antennas do not reach an error rate of {LAST_RATE}")
    return curves


def gains_db(curves: dict[int, Curve], antennas: int) -> list[float]:
    return [
        ebn0_db_for(rate, curves[1]) - ebn0_db_for(rate, curves[antennas])
        for rate in RATES.values()
    ]


def main(plot_path: str) -> None:
    with Pool() as pool:
        by_count = dict(zip(COUNTS, pool.map(measure_curves, COUNTS, 1), strict=True))
    measured = {name: {each: by_count[each][name] for each in COUNTS} for name in DETECTORS}
    draw_antennas(measured, plot_path)

    def row(name: str, antennas: int) -> list[str]:
        needs_db = [ebn0_db_for(rate, measured[name][antennas]) for rate in RATES.values()]
        figures_db = [*needs_db, *gains_db(measured[name], antennas), 10 * log10(antennas)]
        return [name, str(antennas), *(f"{db:.2f}" for db in figures_db)]

    columns = [f"{what} {rate}" for what in ("dB for", "Gain at") for rate in RATES]
    rows = (row(name, antennas) for name in DETECTORS for antennas in COUNTS)
    print_table(["Detector", "Antennas", *columns, "Ideal gain"], rows)
    for name, curves in measured.items():
        if (gain_db := min(gains_db(curves, 2))) < LEAST_GAIN_DB:
            sys.exit(f"With {name}, two antennas gain {gain_db:.2f} dB, under {LEAST_GAIN_DB} dB")


if __name__ == "__main__":
    main(*sys.argv[1:])
