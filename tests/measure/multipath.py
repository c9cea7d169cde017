"""Measures error rates under multipath, with the equalizer and without, for docs/performance.md."""

import tempfile
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from common import run, unpack
from echoes import KINDS, receive
from report import print_table, scientific
from transmitter import Bits

LINK = ["--format=ci16", "--sample-rate=16M", "--bit-rate=2M"]
UNTOLD = ["--frequency-offset=37k", "--clock-ppm=50"]
STRETCH_BITS = 2000
SHIFTS = range(-8, 17)

# As `pcmfm gen --echo` takes them: gain, delay in bits, phase in degrees, Doppler shift in Hz.
ECHOES = [
    "",
    "0.3,1,180",
    "0.5,2.5,90",
    "0.8,0.5,180",
    "0.8,1,180",
    "0.8,1.5,90",
    "0.9,1,150",
    "0.7,4,0",
    "0.9,4,90",
    "1.25,2.5,90",
    "0.7,1,0,10",
    "0.8,2.5,0,60",
    "0.5,1,120 0.4,3.5,250",
]
EBN0S_DB = (6, 10, 15)
DOPPLERS_HZ = (0, 10, 60, 120, 300, 600)
RANDOM_LINKS = 90
LINKS_OF_A_KIND = 20
FIRST_SEED = 1000  # the equalizer's limits were set on lower ones


@dataclass(frozen=True)
class Result:
    error_rate: float
    has_slipped: bool


def compare(sent: Bits, received: Bits) -> Result:
    """Each stretch counts at its own best alignment, so that slips are told from errors."""
    first, length = -SHIFTS[0], (len(sent) - 2 * len(SHIFTS)) // STRETCH_BITS * STRETCH_BITS
    wrong = [sent[first:][:length] != received[first + shift :][:length] for shift in SHIFTS]
    rates = np.reshape(wrong, (len(SHIFTS), -1, STRETCH_BITS)).mean(axis=2)
    least = rates.min(axis=0)
    return Result(float(least.mean()), len(set(rates.argmin(axis=0)[least < 0.2])) > 1)


def measure(echoes: str, ebn0_db: float, bits: int, seed: int) -> list[Result]:
    """Without the equalizer, and with it."""
    signal = [f"--bits={bits}", f"--ebn0={ebn0_db}", f"--seed={seed}", *UNTOLD]
    rays = [f"--echo={echo}" for echo in echoes.split()]
    with tempfile.TemporaryDirectory() as folder:
        capture, sent = Path(folder, "capture.iq"), Path(folder, "sent.bits")
        run("pcmfm", "gen", "--force", "-o", capture, "--save-bits", sent, *signal, *rays, *LINK)
        runs = (
            run("pcmfm", "demod", capture, "-o", "-", f"--set=equalizer.enabled={switch}", *LINK)
            for switch in ("false", "true")
        )
        return [compare(unpack(sent.read_bytes()), unpack(done.stdout)) for done in runs]


def chosen_row(echoes: str) -> list[str]:
    def cell(result: Result) -> str:
        return scientific(result.error_rate) + (" *" if result.has_slipped else "")

    pairs = (measure(echoes, ebn0_db, 2_000_000, seed=1) for ebn0_db in EBN0S_DB)
    name = " and ".join(f"`{echo}`" for echo in echoes.split()) or "none"
    return [name, *(cell(result) for pair in pairs for result in pair)]


def random_row(doppler_hz: int) -> list[str]:
    def draw_link(seed: int) -> list[Result]:
        draw = np.random.default_rng(seed).uniform
        gain = draw(0.5, 0.9) ** (1 if seed % 3 else -1)
        echo = f"{gain},{draw(0.25, 4)},{draw(0, 360)},{doppler_hz * (-1) ** seed}"
        return measure(echo, 15, 200_000, seed)

    without, with_it = zip(*map(draw_link, range(RANDOM_LINKS)), strict=True)
    counts = [
        *(sum(one.error_rate < 1e-4 for one in results) for results in (without, with_it)),
        *(sum(one.has_slipped for one in results) for results in (without, with_it)),
    ]
    means = (np.mean([one.error_rate for one in results]) for results in (without, with_it))
    return [f"{doppler_hz} Hz", *(scientific(float(mean)) for mean in means), *map(str, counts)]


def kind_row(kind: str) -> list[str]:
    seeds = range(FIRST_SEED, FIRST_SEED + LINKS_OF_A_KIND)
    pairs = [receive(KINDS[kind](np.random.default_rng(seed)), seed) for seed in seeds]
    both = list(zip(*pairs, strict=True))
    counts = [
        *(round(float(np.median([one.errors for one in outcomes]))) for outcomes in both),
        sum(off.has_more_errors_than(on) for off, on in pairs),
        sum(on.has_more_errors_than(off) for off, on in pairs),
        *(sum(one.slips > 0 for one in outcomes) for outcomes in both),
    ]
    return [kind, *map(str, counts)]


def main() -> None:
    with Pool() as pool:
        columns = [name for db in EBN0S_DB for name in (f"{db} dB, off", "on")]
        print_table(["Echo", *columns], pool.imap(chosen_row, ECHOES))
        columns = ["Mean error rate, off", "on", "Under 1e-4, off", "on", "Slipped, off", "on"]
        print_table([f"Of {RANDOM_LINKS} links", *columns], pool.imap(random_row, DOPPLERS_HZ))
        columns = ["Median errors, off", "on", "Better", "Worse", "Slipped, off", "on"]
        print_table([f"Of {LINKS_OF_A_KIND} links", *columns], pool.imap(kind_row, KINDS))


if __name__ == "__main__":
    main()
