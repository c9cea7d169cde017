"""Streams to one daemon for long, with every fault over and over, and watches what it holds."""

import argparse
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from faults import FAULTS
from ordeal import Ordeal
from report import print_table

SAMPLE_RATE = 8_000_000
CLEAN_S = 5  # after each fault
MOST_GROWTH_MB = 4  # what malloc keeps of the messages comes and goes


def read_holdings(pid: int) -> tuple[float, int, int]:
    """Resident megabytes, descriptors and threads."""
    process = Path(f"/proc/{pid}")
    resident_kb = int((process / "status").read_text().partition("VmRSS:")[2].split()[0])
    descriptors, threads = (len(list((process / name).iterdir())) for name in ("fd", "task"))
    return resident_kb / 1024, descriptors, threads


def soak(ordeal: Ordeal, minutes: float) -> list[tuple[float, int, int]]:
    """Returns the holdings after each round of faults."""
    began_s = time.monotonic()
    holdings = []
    heading = [
        "Minutes",
        "Samples",
        "Dropped",
        "Lost",
        "Bits",
        "Memory, MB",
        "Descriptors",
        "Threads",
    ]
    print_table(heading, [])
    ordeal.recover(CLEAN_S)
    while time.monotonic() - began_s < 60 * minutes:
        for fault in FAULTS:
            fault(ordeal)
            counts = ordeal.recover(CLEAN_S)["input"]
        holdings.append(read_holdings(ordeal.daemon.pid))
        lost = counts["lost_in_transit_samples"] + counts["lost_in_radio_samples"]
        figures = [
            counts["samples"],
            counts["dropped_samples"],
            lost,
            ordeal.reader.bits,
            *holdings[-1],
        ]
        row = " | ".join(f"{figure:,.0f}" for figure in figures)
        print(f"| {(time.monotonic() - began_s) / 60:.1f} | {row} |", flush=True)
    ordeal.finish()
    return holdings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    with ExitStack() as stack:
        ordeal = Ordeal(stack, SAMPLE_RATE, options.backend)
        holdings = soak(ordeal, options.minutes)

    memory_mb = [each[0] for each in holdings]
    third = max(len(holdings) // 3, 1)
    growth_mb = median(memory_mb[-third:]) - median(memory_mb[:third])
    findings = {
        "it went past 2^32 samples": ordeal.expected["samples"] > 2**32,
        "it went past 2^31 bits": ordeal.reader.bits > 2**31,
        f"memory stayed flat ({growth_mb:+.1f} MB)": growth_mb <= MOST_GROWTH_MB,
        "descriptors and threads stayed the same": len({each[1:] for each in holdings}) == 1,
    }
    print(
        f"\nEvery sample was accounted for: {ordeal.position:,} gave {ordeal.reader.bits:,} bits."
    )
    for finding, holds in findings.items():
        print(f"{'Yes' if holds else 'NO'}: {finding}")
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
