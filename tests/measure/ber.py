"""Measures error rate against Eb/N0 through `pcmfm gen` and `pcmfm demod`, and draws the plot."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import count
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from bound import coherent_error_rate
from common import EDGE_BITS, count_errors, run, unpack
from discriminator import discriminate
from plot import Curve, draw
from report import print_table, scientific
from transmitter import Bits

SAMPLES_PER_BIT = 8
LINK = ["--format=ci16", f"--sample-rate={SAMPLES_PER_BIT}M", "--bit-rate=1M"]
UNTOLD = ["--frequency-offset=18.5k", "--clock-ppm=50"]

FIRST_DB, STEP_DB = 2, 0.5
LAST_RATE = 1e-6
RUN_BITS = 2_000_000
# Errors come in pairs, so these fix a rate to 7 %, which is 0.03 dB at 1e-5.
ENOUGH_ERRORS = 400
MOST_BITS = 150_000_000


def by_pcmfm(setting: str, capture: Path) -> Bits:
    return unpack(run("pcmfm", "demod", capture, "-o", "-", f"--set={setting}", *LINK).stdout)


def by_discriminator(capture: Path) -> Bits:
    samples = np.fromfile(capture, np.int16).astype(np.float32).view(np.complex64)
    return discriminate(samples, SAMPLES_PER_BIT)


# How each receives a capture, and the faults that the capture has.
RECEIVERS: dict[str, tuple[Callable[[Path], Bits], list[str]]] = {
    "Trellis": (partial(by_pcmfm, "detector.kind=trellis"), UNTOLD),
    **{f"MSD-{n}": (partial(by_pcmfm, f"detector.window={n}"), UNTOLD) for n in (11, 9, 7, 5, 3)},
    "Discriminator": (by_discriminator, []),
}


def measure_rate(name: str, ebn0_db: float) -> float:
    receive, faults = RECEIVERS[name]
    errors = bits = 0
    with tempfile.TemporaryDirectory() as folder:
        capture, sent = Path(folder, "capture.iq"), Path(folder, "sent.bits")
        seeds = count(round(10_000 * ebn0_db))
        while errors < ENOUGH_ERRORS and bits < MOST_BITS:
            signal = [f"--bits={RUN_BITS}", f"--ebn0={ebn0_db}", f"--seed={next(seeds)}", *faults]
            run("pcmfm", "gen", "--force", "-o", capture, "--save-bits", sent, *signal, *LINK)
            errors += count_errors(unpack(sent.read_bytes()), receive(capture))
            bits += RUN_BITS - 3 * EDGE_BITS
    print(f"{name} at {ebn0_db} dB: {errors} errors in {bits} bits", file=sys.stderr)
    return errors / bits


def sweep(rate_at: Callable[[float], float]) -> Curve:
    curve: Curve = {}
    while min(curve.values(), default=1) > LAST_RATE:
        ebn0_db = FIRST_DB + STEP_DB * len(curve)
        curve[ebn0_db] = rate_at(ebn0_db)
    return curve


def measure_curve(name: str) -> Curve:
    return sweep(partial(measure_rate, name))


def ebn0_db_for(rate: float, curve: Curve) -> float:
    """Between the two nearest points, the logarithm of the rate is taken to be straight."""
    return float(np.interp(-np.log(rate), -np.log(list(curve.values())), list(curve)))


def main(plot_path: str) -> None:
    bound = sweep(coherent_error_rate)
    with Pool() as pool:
        measured = dict(zip(RECEIVERS, pool.map(measure_curve, RECEIVERS, 1), strict=True))
    draw(bound, measured, plot_path)

    def row(name: str, curve: Curve) -> list[str]:
        needs_db = [ebn0_db_for(rate, curve) for rate in (1e-3, 1e-5, 1e-6)]
        loss_db = needs_db[1] - ebn0_db_for(1e-5, bound)
        return [name, scientific(curve[6]), *(f"{db:.2f}" for db in (*needs_db, loss_db))]

    heading = ["", "Errors at 6 dB", "dB for 1e-3", "1e-5", "1e-6", "From the bound at 1e-5"]
    print_table(heading, (row(*pair) for pair in {"Coherent bound": bound, **measured}.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
