"""The CPU time of many narrow links against that of one, in `pcmfm demod` and in `pcmfmd`."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import as_flags, command, free_tcp_endpoints, run, unpack
from lap import EBN0_DB, EDGE_BITS, FILTER_CUTOFF, LEVEL, MOD_INDEX, WORST_ERROR_RATE
from report import print_table, scientific
from transmitter import FILTER_REACH_BITS, STEPS_PER_BIT, half_turns

SAMPLE_RATE, BIT_RATE, LINKS = 56e6, 50e3, 32
SAMPLES_PER_BIT = round(SAMPLE_RATE / BIT_RATE)
LAP_BITS, LAG_BITS = 8192, 251  # each link has the same data, so much later than the last
CARRIER_STEP_HZ = 12_500  # every carrier is a multiple of this, and so ends a lap in phase
CARRIERS_HZ = [(2 * link - LINKS + 1) * 61 * CARRIER_STEP_HZ for link in range(LINKS)]
ROUNDS = 3


class Band:
    """A lap of links that are spread over the whole input. Its end joins its start."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self.folder, self.path = folder, folder / "band.iq"
        rng = np.random.default_rng(1)
        self.bits = rng.permutation(np.arange(LAP_BITS) % 2).astype(np.uint8)
        turns = half_turns(np.pad(self.bits, FILTER_REACH_BITS, "wrap"), FILTER_CUTOFF)
        times = FILTER_REACH_BITS + np.arange(LAP_BITS * SAMPLES_PER_BIT) / SAMPLES_PER_BIT
        phase = np.pi * MOD_INDEX * np.interp(times * STEPS_PER_BIT, np.arange(len(turns)), turns)
        power = 10 ** (EBN0_DB / 10) / SAMPLES_PER_BIT  # in noise of power 1
        signal = (np.sqrt(power) * np.exp(1j * phase)).astype(np.complex64)

        period = np.arange(round(SAMPLE_RATE / CARRIER_STEP_HZ))
        parts = rng.standard_normal(2 * len(signal), np.float32) * np.float32(np.sqrt(0.5))
        total = parts.view(np.complex64).reshape(-1, len(period))
        for link, carrier_hz in enumerate(CARRIERS_HZ):
            tone = np.exp(2j * np.pi * carrier_hz / SAMPLE_RATE * period).astype(np.complex64)
            total += np.roll(signal, link * LAG_BITS * SAMPLES_PER_BIT).reshape(total.shape) * tone
        parts *= 32768 * LEVEL / np.sqrt(1 + LINKS * power)
        lap, laps = parts.round().astype("<i2").tobytes(), round(seconds * BIT_RATE / LAP_BITS)
        self.samples = laps * len(signal)
        with open(self.path, "wb") as file:
            file.writelines([lap] * laps)
            os.fsync(file.fileno())  # or the disk would take cores from the runs

    def configure(self, links: int, more: str = "") -> Path:
        channels = ", ".join(
            f'{{ name = "c{link}"; signal = {{ frequency_offset = {CARRIERS_HZ[link]}; }};'
            f'   output = {{ file = "{self.folder}/c{link}.bits"; }}; }}'
            for link in range(links)
        )
        for old in self.folder.glob("*.bits"):
            old.unlink()
        (self.folder / "conf").write_text(f"""
            input = {{ format = "ci16"; sample_rate = {SAMPLE_RATE}; {more} }};
            signal = {{ bit_rate = {BIT_RATE}; }};
            detector = {{ backend = "cpu"; }};
            channels = ({channels});""")
        return self.folder / "conf"

    def check_error_rate(self, links: int) -> float:
        """Each link at its one best alignment, so that a slip is a flood of errors."""
        rates = []
        for link in range(links):
            received = unpack((self.folder / f"c{link}.bits").read_bytes())
            if len(received) < self.samples / SAMPLES_PER_BIT - EDGE_BITS:
                sys.exit(f"Link {link} gave only {len(received)} bits")
            lags = (np.roll(self.bits, link * LAG_BITS + lag) for lag in range(-2, 3))
            rates.append(min(np.mean(np.resize(sent, len(received)) != received) for sent in lags))
        rate = float(np.mean(rates))
        if rate > WORST_ERROR_RATE:
            sys.exit(f"The error rate is {scientific(rate)}, over {scientific(WORST_ERROR_RATE)}")
        return rate


def children_cpu_s() -> float:
    """Of those that have been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_demod(band: Band, links: int) -> float:
    flags = as_flags(config=band.configure(links), output=band.folder / "{channel}.bits")
    before_s = children_cpu_s()
    run("pcmfm", "demod", band.path, *flags)
    return children_cpu_s() - before_s


def run_daemon(band: Band, links: int) -> float:
    """The input comes in real time. Over PUSH and PULL, a slow machine drops none of it."""
    source, status = free_tcp_endpoints(2)
    config = band.configure(links, f'endpoint = "{source}"; socket = "pull";')
    words = command("pcmfmd", f"--config={config}", f"--set=status.endpoint={status}")
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as daemon:
        try:
            flags = as_flags(endpoint=source, socket="push", format="ci16", sample_rate=SAMPLE_RATE)
            run("pcmfm", "replay", band.path, *flags)
            while True:
                shown = json.loads(run("pcmfm", "status", status, "--json").stdout)
                least_bits = min(channel["bits"] for channel in shown["channels"])
                if least_bits > band.samples / SAMPLES_PER_BIT - EDGE_BITS:
                    break
                time.sleep(0.1)
            before_s = children_cpu_s()
        finally:
            daemon.terminate()
    return children_cpu_s() - before_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="224 MB each, in $TMPDIR")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        band = Band(Path(folder), options.seconds)
        rows = []
        for name, program in {"pcmfm demod": run_demod, "pcmfmd": run_daemon}.items():
            cores: dict[int, list[float]] = {1: [], LINKS: []}
            for links in ROUNDS * [*cores]:
                cores[links].append(program(band, links) * SAMPLE_RATE / band.samples)
                rate = band.check_error_rate(links)
            one, many = (float(np.median(each)) for each in cores.values())
            rows.append([name, f"{one:.3f}", f"{many:.3f}", f"{many / one:.1f}", scientific(rate)])
        print(f"\nCPU time for each second of input: ci16 at 56 MS/s, 50 kb/s, {EBN0_DB} dB")
        print_table(["Program", "1 link, s", f"{LINKS} links, s", "Ratio", "Error rate"], rows)


if __name__ == "__main__":
    main()
