"""`pcmfm demod` with no settings, side by side with the settings that might be faster."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from common import as_flags, as_sets, run
from files import BIT_RATE, CHUNK_BITS, CORES, Capture, working_backends
from lap import EBN0_DB, LAP_BITS
from report import print_table

MOST_ROUNDS = 9
SECONDS_A_ROW = 5  # no further round starts after these


def rivals(backends: list[str], cores: int) -> dict[str, list[str]]:
    found = {
        f"{backend}, {kind}": as_sets([f"detector.backend={backend}", f"resampler.kind={kind}"])
        for backend in backends
        for kind in ("fused", "liquid")
    }
    for threads in (4, 8):
        if "cuda" in backends and threads < cores:
            found[f"cuda, fused, {threads} threads"] = [
                *found["cuda, fused"],
                f"--threads={threads}",
            ]
    return found


def time_run(capture: Capture, flags: list[str], cores: int) -> float:
    """From the program's start to its exit."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    words = as_flags(format="ci16", sample_rate=capture.sample_rate, bit_rate=BIT_RATE)
    words += as_flags(output=capture.folder / "bits", report=capture.folder / "json")
    began_s = time.perf_counter()
    run(
        "pcmfm",
        "demod",
        capture.path,
        *words,
        *flags,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    return time.perf_counter() - began_s


def compare(capture: Capture, backends: list[str], cores: int) -> list[str]:
    """The runs take turns, and each counts at its quickest. Clear losers leave after one round."""
    runs = {**rivals(backends, cores), "default": []}
    seconds = {}
    for name, flags in runs.items():
        seconds[name] = time_run(capture, flags, cores)
        error_rate = capture.check_error_rate()
    chosen = json.loads((capture.folder / "json").read_text())["backend"]
    close = [
        name for name in runs if name == "default" or seconds[name] < 1.5 * min(seconds.values())
    ]
    began_s = time.perf_counter()
    for _ in range(MOST_ROUNDS - 1):
        if time.perf_counter() - began_s < SECONDS_A_ROW:
            for name in close:
                seconds[name] = min(seconds[name], time_run(capture, runs[name], cores))
    default_s = seconds.pop("default")
    best = min(seconds, key=lambda name: seconds[name])
    size = f"{capture.path.stat().st_size / 1e6:.0f}"
    figures = [f"{default_s:.3f}", best, f"{seconds[best]:.3f}", f"{seconds[best] / default_s:.0%}"]
    return [size, str(cores), chosen, *figures, error_rate]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--chunks", type=int, default=2 * CORES, help="of the longest file, 117 MB each, in $TMPDIR"
    )
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        capture = Capture(Path(folder), 28)
        backends = working_backends(capture)

        def compare_on(bits: int, cores: int) -> list[str]:
            capture.write(bits)
            return compare(capture, backends, cores)

        short, long = 2 * LAP_BITS, options.chunks * CHUNK_BITS
        cases = [(short, 1), (min(long, 6 * CHUNK_BITS), 1), (short, CORES), (long, CORES)]
        print(f"\ndemod with no settings: ci16 at 56 MS/s, 2 Mb/s, {EBN0_DB} dB")
        heading = ["File, MB", "Cores", "It chose", "Seconds", "Best settings", "Their seconds"]
        print_table(
            [*heading, "Share of their speed", "Error rate"],
            (compare_on(*case) for case in dict.fromkeys(cases)),
        )


if __name__ == "__main__":
    main()
