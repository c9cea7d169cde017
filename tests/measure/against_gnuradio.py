"""The CPU time that `pcmfm demod` and GNU Radio's discriminator receiver take on one file."""

import importlib
import importlib.util
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from common import as_flags, as_sets, run, unpack
from lap import EBN0_DB, WORST_ERROR_RATE
from report import print_table, scientific
from transmitter import Bits

SAMPLE_RATE = 56e6
BIT_RATE = 2e6
BITS = 8_000_000
SAMPLES = BITS * SAMPLE_RATE / BIT_RATE
CARRIER_HZ = 37e3  # GNU Radio's receiver is told it, since it has no carrier loop
CLOCK_ERROR_PPM = 50
ROUNDS = 7
# The best found for GNU Radio's receiver, whose error rate is then 1.2e-2.
SAMPLES_PER_BIT = 4
CUTOFF_HZ, TRANSITION_HZ = 0.6 * BIT_RATE, 0.8 * BIT_RATE
CLOCK_LOOP_BANDWIDTH = 0.005
WORST_DISCRIMINATOR_ERROR_RATE = 2e-2
MOD_INDEX = 0.7
STRETCH_BITS = 10_000
LONGEST_LAG_BITS = 64

Run = Callable[[Path, Path], float]  # from a capture to packed bits; gives the CPU's seconds


def run_gnuradio(capture: Path, output: Path) -> float:
    """Only the flowgraph's running is timed."""
    gr, analog, blocks, digital, filters = (
        importlib.import_module(f"gnuradio.{name}")
        for name in ("gr", "analog", "blocks", "digital", "filter")
    )
    decimation = round(SAMPLE_RATE / BIT_RATE / SAMPLES_PER_BIT)
    taps = filters.firdes.low_pass(1, SAMPLE_RATE, CUTOFF_HZ, TRANSITION_HZ)
    sink = blocks.file_sink(gr.sizeof_char, str(output))
    graph = gr.top_block()
    graph.connect(
        blocks.file_source(2 * gr.sizeof_short, str(capture)),
        blocks.interleaved_short_to_complex(True),
        filters.freq_xlating_fir_filter_ccf(decimation, taps, CARRIER_HZ, SAMPLE_RATE),
        analog.quadrature_demod_cf(SAMPLES_PER_BIT / (np.pi * MOD_INDEX)),
        filters.fir_filter_fff(1, [1 / SAMPLES_PER_BIT] * SAMPLES_PER_BIT),
        digital.symbol_sync_ff(digital.TED_GARDNER, SAMPLES_PER_BIT, CLOCK_LOOP_BANDWIDTH),
        digital.binary_slicer_fb(),
        blocks.pack_k_bits_bb(8),
        sink,
    )
    began_s = time.process_time()
    graph.run()
    sink.close()
    return time.process_time() - began_s


def run_gnuradio_on_one_core(capture: Path, output: Path) -> float:
    """Its threads then hand their buffers on within one cache, which takes less time."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return run_gnuradio(capture, output)
    finally:
        os.sched_setaffinity(0, cores)


def run_ours(kind: str, simd: str, capture: Path, output: Path) -> float:
    """The whole process is timed, its start included."""
    flags = as_flags(format="ci16", sample_rate=SAMPLE_RATE, bit_rate=BIT_RATE, threads=1)
    keys = [f"resampler.kind={kind}", "detector.backend=cpu", f"detector.simd={simd}"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run("pcmfm", "demod", capture, "-o", output, *flags, *as_sets([*keys, "detector.window=7"]))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def instruction_sets() -> list[str]:
    offered = Path("/proc/cpuinfo").read_text().split()
    needs = {"avx512": "avx512vl", "avx2": "avx2"}
    return [name for name, flag in needs.items() if flag in offered] or ["plain"]


def error_rate(sent: Bits, received: Bits, forgives_slips: bool) -> float:
    """At the alignment that suits the first stretch best; or, forgiving slips, each its own."""
    lags = range(-LONGEST_LAG_BITS, LONGEST_LAG_BITS)
    starts = range(LONGEST_LAG_BITS, len(sent) - STRETCH_BITS - 2 * LONGEST_LAG_BITS, STRETCH_BITS)
    if len(received) < len(sent) - LONGEST_LAG_BITS:
        return 1

    def errors(start: int, lag: int) -> int:
        got = received[start + lag :][:STRETCH_BITS]
        return int(np.count_nonzero(got != sent[start:][:STRETCH_BITS]))

    first_lag = min(lags, key=partial(errors, starts[0]))
    tried = lags if forgives_slips else [first_lag]
    wrong = sum(min(errors(start, lag) for lag in tried) for start in starts)
    return wrong / (len(starts) * STRETCH_BITS)


def generate(capture: Path) -> Bits:
    flags = as_flags(bits=BITS, ebn0=EBN0_DB, sample_rate=SAMPLE_RATE, bit_rate=BIT_RATE)
    flags += as_flags(frequency_offset=CARRIER_HZ, clock_ppm=CLOCK_ERROR_PPM)
    run(
        "pcmfm",
        "gen",
        "--force",
        "-o",
        capture,
        "--save-bits",
        capture.with_suffix(".sent"),
        *flags,
    )
    return unpack(capture.with_suffix(".sent").read_bytes())


def main() -> None:
    if not importlib.util.find_spec("gnuradio"):
        print("\nAgainst GNU Radio: skipped; 'make deps MORE_PACKAGES=gnuradio' installs it")
        return
    theirs = {"GNU Radio": run_gnuradio, "GNU Radio, pinned": run_gnuradio_on_one_core}
    runs: dict[str, Run] = dict(theirs)
    for simd in instruction_sets():
        runs |= {f"{kind}, {simd}": partial(run_ours, kind, simd) for kind in ("fused", "liquid")}

    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder) / "capture.iq"
        sent = generate(capture)
        # In turns, so that a slow spell of the machine falls on all alike.
        rounds = [
            {name: one(capture, Path(folder) / name) for name, one in runs.items()}
            for _ in range(ROUNDS)
        ]
        received = {name: unpack((Path(folder) / name).read_bytes()) for name in runs}

    rows, too_wrong = [], []
    for name in runs:
        is_ours = name not in theirs
        rate = error_rate(sent, received[name], forgives_slips=not is_ours)
        if rate > (WORST_ERROR_RATE if is_ours else WORST_DISCRIMINATOR_ERROR_RATE):
            too_wrong.append(f"{name}: too many bits were wrong")
        speed = SAMPLES / median(seconds[name] for seconds in rounds)
        ratios = [median(seconds[rival] / seconds[name] for seconds in rounds) for rival in theirs]
        rows.append([name, f"{speed / 1e6:.0f}", *map("{:.1f}".format, ratios), scientific(rate)])
    print(f"\nAgainst GNU Radio, by CPU time: ci16 at 56 MS/s, 2 Mb/s, MSD-7, {EBN0_DB} dB")
    print_table(["Receiver", "MS/s", "Times GNU Radio", "Times it pinned", "Error rate"], rows)
    sys.exit("\n".join(too_wrong) or None)


if __name__ == "__main__":
    main()
