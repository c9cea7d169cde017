"""Measures how often `pcmfm scan` finds a random link, and gets its figures and content right."""

import json
import subprocess
import sys
from dataclasses import dataclass
from multiprocessing import Pool
from typing import Any

import numpy as np
from common import PATIENCE_S, as_flags, command, run
from report import print_table

SAMPLE_RATE_HZ = 10e6
BITS = 40_000
LINKS = 100
LEVELS_DB = (2, 4, 6, 8, 12, 20, None)
CODES = ("nrz-l", "nrz-m", "nrz-s", "rnrz-l", "biphase-l", "biphase-m", "biphase-s")
SYNC_PATTERNS = (("EB90", 16), ("FAF320", 24), ("FE6B2840", 32), ("1F74E9498", 33))
TEST_PATTERNS = ("pn9", "pn11", "pn15", "pn20", "pn23", "pn31")


@dataclass
class Outcome:
    found: bool  # with the rate within 0.1 %, the carrier within 0.05 of it, and h within 0.05
    understood: bool
    false_signals: int
    ebn0_error_db: float


def draw_link(seed: int) -> dict[str, Any]:
    """As flags of `pcmfm gen`."""
    rng = np.random.default_rng(seed)
    code = str(rng.choice(CODES))
    index = float(rng.choice([0.7, 0.5, rng.uniform(0.3, 1.05), rng.uniform(1.05, 2.5)]))
    fewest_samples = max(2.5, 1.5 * (index + 0.6))
    symbol_rate_hz = SAMPLE_RATE_HZ / np.exp(rng.uniform(np.log(fewest_samples), np.log(100)))
    room_hz = max(0, SAMPLE_RATE_HZ - (index + 1) * symbol_rate_hz) / 2
    link = {
        "bit_rate": symbol_rate_hz / (2 if "biphase" in code else 1),
        "frequency_offset": rng.uniform(-room_hz, room_hz),
        "mod_index": index,
        "code": code,
        "seed": seed,
    }
    if seed % 4 == 0:
        return link | {"data": str(rng.choice(TEST_PATTERNS))}
    pattern, bits = SYNC_PATTERNS[rng.integers(len(SYNC_PATTERNS))]
    return link | {"sync_pattern": pattern, "sync_bits": bits, "frame_bits": rng.integers(64, 4097)}


def is_the_link(signal: dict[str, Any], link: dict[str, Any]) -> bool:
    return bool(
        ("biphase" in signal["code"]) == ("biphase" in link["code"])
        and abs(signal["bit_rate_hz"] / link["bit_rate"] - 1) < 1e-3
        and abs(signal["frequency_offset_hz"] - link["frequency_offset"]) < 0.05 * link["bit_rate"]
        and abs(signal["mod_index"] - link["mod_index"]) < 0.05
    )


def is_understood(signal: dict[str, Any], link: dict[str, Any]) -> bool:
    """A test pattern is the same under several codes, so only its name counts."""
    if "data" in link:
        return bool(signal["bert"] == link["data"])
    keys = ("code", "sync_pattern", "sync_bits", "frame_bits")
    return not signal["invert"] and all(signal[key] == link[key] for key in keys)


def measure(seed: int, ebn0_db: float | None) -> Outcome:
    link = draw_link(seed)
    capture = as_flags(format="ci16", sample_rate=SAMPLE_RATE_HZ)
    noise = [] if ebn0_db is None else as_flags(ebn0=ebn0_db)
    samples = run("pcmfm", "gen", "-o", "-", *capture, *noise, *as_flags(bits=BITS, **link)).stdout
    words = command("pcmfm", "scan", "-", "--json", *capture)
    done = subprocess.run(
        words, input=samples, capture_output=True, timeout=PATIENCE_S, check=False
    )
    signals = json.loads(done.stdout)["signals"]
    right = [signal for signal in signals if is_the_link(signal, link)]
    return Outcome(
        found=bool(right),
        understood=any(is_understood(signal, link) for signal in right),
        false_signals=len(signals) - len(right),
        ebn0_error_db=right[0]["ebn0_db"] - ebn0_db if right and ebn0_db is not None else np.nan,
    )


def row(ebn0_db: float | None, links: int) -> list[str]:
    with Pool() as pool:
        outcomes = pool.starmap(measure, [(seed, ebn0_db) for seed in range(links)])
    errors_db = [each.ebn0_error_db for each in outcomes if not np.isnan(each.ebn0_error_db)]
    return [
        "No noise" if ebn0_db is None else f"{ebn0_db} dB",
        str(sum(each.found for each in outcomes)),
        str(sum(each.understood for each in outcomes)),
        str(sum(each.false_signals for each in outcomes)),
        f"{np.median(errors_db):+.1f} dB" if errors_db else "",
    ]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else LINKS
    heading = [
        f"Eb/N0; of {count} links",
        "Found",
        "Content right",
        "Listed wrongly",
        "Eb/N0 error",
    ]
    print_table(heading, (row(level, count) for level in LEVELS_DB))
