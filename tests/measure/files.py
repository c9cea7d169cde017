"""`pcmfm demod` on files in the page cache: its speed by threads and back end, and its memory."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import as_flags, as_sets, command, peak_memory_mb, run
from lap import EBN0_DB, LAP_BITS, WORST_ERROR_RATE, Lap, make_lap
from report import print_table, scientific

BIT_RATE = 2e6
CORES = len(os.sched_getaffinity(0))
CHUNK_BITS = 1 << 20


class Capture:
    def __init__(self, folder: Path, samples_per_bit: int) -> None:
        self.folder, self.path = folder, folder / "capture.iq"
        self.lap: Lap = make_lap(samples_per_bit)
        self.sample_rate = samples_per_bit * BIT_RATE

    def write(self, bits: float) -> None:
        with open(self.path, "wb") as file:
            for _ in range(math.ceil(bits / LAP_BITS)):
                file.write(self.lap.samples)
            os.fsync(file.fileno())  # or the disk would take cores from the runs

    def words(self, backend: str, threads: int = CORES) -> list[object]:
        flags = as_flags(format="ci16", sample_rate=self.sample_rate, bit_rate=BIT_RATE)
        flags += as_flags(output=self.folder / "bits", report=self.folder / "json", threads=threads)
        settings = as_sets(["resampler.kind=fused", f"detector.backend={backend}"])
        return ["demod", self.path, *flags, *settings]

    def check_error_rate(self) -> str:
        rate = self.lap.error_rate(0, (self.folder / "bits").read_bytes())
        if rate > WORST_ERROR_RATE:
            sys.exit(f"The error rate is {scientific(rate)}, over {scientific(WORST_ERROR_RATE)}")
        return scientific(rate)


def working_backends(capture: Capture) -> list[str]:
    capture.write(LAP_BITS)
    trial = subprocess.run(command("pcmfm", *capture.words("cuda")), capture_output=True, text=True)
    if trial.returncode != 0:
        print(f"\nWithout the GPU: {trial.stderr.strip()}")
    return ["cpu"] if trial.returncode != 0 else ["cpu", "cuda"]


def measure_speed(capture: Capture, backend: str, threads: int) -> list[str]:
    began_s = time.perf_counter()
    run("pcmfm", *capture.words(backend, threads))
    whole_s = time.perf_counter() - began_s
    report = json.loads((capture.folder / "json").read_text())
    rate = report["input"]["samples"] / report["uptime_s"]
    figures = [f"{rate / 1e6:.0f}", f"{rate / capture.sample_rate:.1f}", f"{whole_s:.2f}"]
    return [backend, str(threads), *figures, capture.check_error_rate()]


def measure_memory(capture: Capture, bits: int, backends: list[str]) -> list[str]:
    capture.write(bits)
    row = [f"{capture.path.stat().st_size / 1e6:.0f}"]
    for backend in backends:
        row.append(f"{peak_memory_mb('pcmfm', *capture.words(backend)):.0f}")
        capture.check_error_rate()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", action="append", choices=["cpu", "cuda"], help="or all")
    parser.add_argument("--chunks", type=int, default=4 * CORES, help="117 MB each, in $TMPDIR")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        capture = Capture(Path(folder), 28)
        backends = options.backend or working_backends(capture)
        capture.write(options.chunks * CHUNK_BITS - LAP_BITS)
        size_gb = capture.path.stat().st_size / 1e9
        print(f"\ndemod on {size_gb:.1f} GB: ci16 at 56 MS/s, 2 Mb/s, fused, MSD-7, {EBN0_DB} dB")
        counts = sorted({min(1 << power, CORES) for power in range(CORES.bit_length() + 1)})
        print_table(
            ["Back end", "Threads", "MS/s", "Times real time", "Seconds with start", "Error rate"],
            (measure_speed(capture, backend, count) for backend in backends for count in counts),
        )

        capture = Capture(Path(folder), 4)
        bits = (3 * CORES // 2 + 3) * CHUNK_BITS  # enough to give every thread work
        print(f"\nPeak memory on {CORES} threads, at 4 samples a bit")
        print_table(
            ["File, MB", *(f"{backend}, MB" for backend in backends)],
            (measure_memory(capture, times * bits, backends) for times in (1, 10)),
        )


if __name__ == "__main__":
    main()
