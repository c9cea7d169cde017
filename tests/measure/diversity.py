"""Several antennas: what they cost in `pcmfm demod`, and a real pcmfmd that loses one of two."""

import argparse
import json
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from antennas import branches
from common import PATIENCE_S, as_flags, as_sets, free_tcp_endpoints, run, unpack
from files import BIT_RATE, CORES
from lap import EBN0_DB, EDGE_BITS, LAP_BITS, WORST_ERROR_RATE, make_lap
from live import CASES, SETTLE_S, Socket, Trial
from numpy.typing import NDArray
from report import print_table, scientific
from soak import MOST_GROWTH_MB, read_holdings
from transmitter import Bits

ANTENNA_COUNTS = (1, 2, 4)
REPEATS = 3  # the fastest counts, since other work on the host can only slow a run
NAMES = "ab"
SAMPLE_BYTES = 4
LONGEST_MESSAGE_S = 0.01
POLL_S = 0.05
LONG_ABSENCE = 6  # times --seconds
# Noise never makes an eighth of a window wrong, and a slip or a gap makes half of it wrong.
WINDOW_BITS, MOST_WRONG_BITS = 256, 32
PLACING_BITS = 4096

Complain = Callable[[str], None]


def place_in_lap(lap: Bits, received: Bits, first: int) -> int:
    """The lap's bit that the stream must have begun with, going by its bits from `first` on."""
    probe = received[first : first + PLACING_BITS]
    whole, part = (np.fft.rfft(2.0 * bits - 1, len(lap)) for bits in (lap, probe))
    return (int(np.argmax(np.fft.irfft(whole * part.conj(), len(lap)))) - first) % len(lap)


def wrong_bits(lap: Bits, received: Bits, first: int) -> NDArray[np.bool_]:
    """At the one alignment that holds at `first`, so that a slip is a flood of errors."""
    sent = np.resize(np.roll(lap, -place_in_lap(lap, received, first)), len(received))
    return np.asarray(sent != received)


def write_captures(folder: Path, samples_per_bit: int, laps: int) -> tuple[Bits, list[Path]]:
    paths = [folder / f"{antenna}.iq" for antenna in range(max(ANTENNA_COUNTS))]
    for antenna, path in enumerate(paths):
        lap = make_lap(samples_per_bit, antenna=antenna)
        with open(path, "wb") as file:
            file.writelines([lap.samples] * laps)
            os.fsync(file.fileno())  # or the disk would take cores from the runs
    return lap.sent[0], paths


def time_demod(*words: object) -> tuple[float, float]:
    """Seconds of CPU, and on the wall."""
    before, began_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run("pcmfm", "demod", *words)
    wall_s, after = time.perf_counter() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall_s


def cost_rows(samples_per_bit: int, laps: int, complain: Complain) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        sent, paths = write_captures(Path(folder), samples_per_bit, laps)
        output, report = Path(folder, "bits"), Path(folder, "json")
        flags = as_flags(format="ci16", sample_rate=samples_per_bit * BIT_RATE, bit_rate=BIT_RATE)
        flags += as_flags(output=output, report=report) + as_sets(["detector.backend=cpu"])
        for threads in sorted({1, CORES}):
            costs_s = {}
            for antennas in ANTENNA_COUNTS:
                words = [*paths[:antennas], *flags, f"--threads={threads}"]
                costs_s[antennas] = np.min([time_demod(*words) for _ in range(REPEATS)], axis=0)
                received = unpack(output.read_bytes())[EDGE_BITS:-EDGE_BITS]
                rate = float(wrong_bits(sent, received, 0).mean())
                states = branches(json.loads(report.read_text()), "state") if antennas > 1 else []
                if rate > WORST_ERROR_RATE or set(states) - {"used"}:
                    complain(f"{antennas} captures: the error rate is {rate:.1e}, with {states}")
                pairs = zip(costs_s[antennas], costs_s[antennas] / costs_s[1], strict=True)
                figures = [f"{figure:.2f}" for pair in pairs for figure in pair]
                yield [*map(str, (samples_per_bit, threads, antennas)), *figures, scientific(rate)]


def measure_cost(options: argparse.Namespace, complain: Complain) -> None:
    laps = math.ceil(options.seconds * options.scale * BIT_RATE / LAP_BITS)
    seconds = laps * LAP_BITS / BIT_RATE
    print(f"\ndemod on the CPU: {seconds:.2f} s of 2 Mb/s in ci16, {EBN0_DB} dB at each antenna")
    heading = ["Samples a bit", "Threads", "Antennas", "CPU, s", "Times one", "Wall, s"]
    rows = (row for per_bit in (28, 4) for row in cost_rows(per_bit, laps, complain))
    print_table([*heading, "Times one", "Error rate"], rows)


def send(path: Path, endpoint: str, sample_rate: float, origin_s: float) -> None:
    """Loops a lap as a radio would hear it: at the place that the host's clock says.

    `pcmfm replay` begins at the lap's start, so two of those would be any distance apart.
    """
    lap = memoryview(path.read_bytes())
    samples = math.gcd(len(lap) // SAMPLE_BYTES, CASES["usual"].message_samples)
    while samples > LONGEST_MESSAGE_S * sample_rate and samples % 2 == 0:
        samples //= 2
    socket: Socket = zmq.Context().socket(zmq.XPUB)
    socket.sndhwm = 0
    socket.bind(endpoint)
    socket.recv()  # the subscription
    for message in count(int((time.monotonic() - origin_s) * sample_rate / samples)):
        time.sleep(max(origin_s + (message + 1) * samples / sample_rate - time.monotonic(), 0))
        first = message * samples * SAMPLE_BYTES % len(lap)
        socket.send(lap[first : first + samples * SAMPLE_BYTES])


@dataclass(frozen=True)
class Phase:
    first_bit: int
    load: float


class Pair(Trial):
    """A daemon that combines two inputs, and their senders."""

    def __init__(self, stack: ExitStack, options: argparse.Namespace) -> None:
        super().__init__(stack, CASES["usual"], options)
        for antenna, name in enumerate(NAMES):
            lap = make_lap(self.case.samples_per_bit, antenna=antenna)
            (self.folder / name).write_bytes(lap.samples)
        self.origin_s = time.monotonic()
        self.senders = [self.start_sender(antenna) for antenna in range(len(NAMES))]
        if self.wait_until(lambda status: set(branches(status, "state")) == {"used"}) is None:
            sys.exit(f"the inputs are not both used:\n{(self.folder / 'log').read_text()}")
        self.watch(SETTLE_S)

    def configure(self, backend: str, status: str, outputs: list[str]) -> str:
        spare = set(free_tcp_endpoints(4)) - {self.input, status, *outputs}
        self.endpoints = [self.input, spare.pop()]
        inputs = ", ".join(
            f'{{ name = "{name}"; endpoint = "{endpoint}"; }}'
            for name, endpoint in zip(NAMES, self.endpoints, strict=True)
        )
        return f"""
            input = {{ format = "ci16"; sample_rate = {self.sample_rate}; }};
            inputs = ({inputs});
            signal = {{ bit_rate = {self.bit_rate}; }};
            detector = {{ backend = "{backend}"; }};
            status = {{ endpoint = "{status}"; }};
            channels = ({{ name = "both"; output = {{ endpoint = "{outputs[0]}"; }}; }});"""

    def start_sender(self, antenna: int) -> BaseProcess:
        where = self.folder / NAMES[antenna], self.endpoints[antenna]
        # A fork would copy this process's ZeroMQ context without its threads.
        sender = multiprocessing.get_context("spawn").Process(
            target=send, args=(*where, self.sample_rate, self.origin_s)
        )
        sender.start()
        self.stack.callback(sender.join)
        self.stack.callback(sender.kill)
        return sender

    def poll(self) -> Any:
        time.sleep(POLL_S)
        self.collect()
        return self.status()

    def wait_until(self, is_so: Callable[[Any], bool]) -> float | None:
        """Returns the seconds that it took, or None if it never was."""
        began_s = time.monotonic()
        while not is_so(self.poll()):
            if time.monotonic() - began_s > PATIENCE_S / 4:
                return None
        return time.monotonic() - began_s

    def wait_for_state(self, antenna: int, state: str) -> float | None:
        return self.wait_until(lambda status: branches(status, "state")[antenna] == state)

    def watch(self, seconds: float) -> Phase:
        self.collect()
        first_bit, end_s = 8 * sum(map(len, self.received[0])), time.monotonic() + seconds
        loads = [self.poll()["load"]]
        while time.monotonic() < end_s:
            loads.append(self.poll()["load"])
        return Phase(first_bit, float(np.median(loads)))

    def is_publishing(self) -> bool:
        self.collect()
        messages = len(self.received[0])
        return self.wait_until(lambda _: len(self.received[0]) > messages) is not None


@dataclass(frozen=True)
class Continuity:
    error_rates: list[float]  # in each phase
    lost_bits: int  # in windows that are too wrong for noise
    slipped_bits: int  # by the end, against the start


def judge_stream(pair: Pair, phases: list[Phase]) -> Continuity:
    lap, first = pair.lap.sent[0], phases[0].first_bit
    received = unpack(b"".join(pair.received[0]))
    wrong = wrong_bits(lap, received, first)
    parts = np.split(wrong, [phase.first_bit for phase in phases])[1:]
    windows = np.add.reduceat(wrong, range(first, len(wrong), WINDOW_BITS), dtype=np.int32)
    began, ended = (place_in_lap(lap, received, at) for at in (first, len(wrong) - PLACING_BITS))
    slipped = (ended - began + len(lap) // 2) % len(lap) - len(lap) // 2
    return Continuity(
        [float(part.mean()) if len(part) else 1 for part in parts],
        WINDOW_BITS * int(np.count_nonzero(windows > MOST_WRONG_BITS)),
        slipped,
    )


def live_row(victim: int, options: argparse.Namespace, complain: Complain) -> list[str]:
    with ExitStack() as stack:
        pair = Pair(stack, options)
        phases = [pair.watch(pair.seconds)]
        pair.senders[victim].kill()
        phases.append(pair.watch(pair.seconds))
        heard = pair.status()["inputs"][victim]["samples"]
        pair.start_sender(victim)
        pair.wait_until(lambda status: status["inputs"][victim]["samples"] > heard)
        return_s = pair.wait_for_state(victim, "used")
        phases.append(pair.watch(pair.seconds))
        is_publishing, status = pair.is_publishing(), pair.status()
    stream = judge_stream(pair, phases)
    if not is_publishing:
        complain(f"with {NAMES[victim]} killed, the output has stopped")
    dropped = sum(each["dropped_samples"] for each in status["inputs"])
    is_used = return_s is not None and branches(status, "state")[victim] == "used"
    is_whole = not stream.lost_bits and not stream.slipped_bits
    if not dropped and not (is_used and is_whole and max(stream.error_rates) <= WORST_ERROR_RATE):
        complain(f"with {NAMES[victim]} killed: {stream}, and then {branches(status, 'state')}")
    return [
        NAMES[victim],
        status["backend"],
        str(dropped),
        ", ".join(f"{phase.load:.2f}" for phase in phases),
        ", ".join(map(scientific, stream.error_rates)),
        str(stream.lost_bits),
        str(stream.slipped_bits),
        f"after {return_s:.2f} s" if is_used else "no",
    ]


def measure_live(options: argparse.Namespace, complain: Complain) -> None:
    print(f"\nLive: two inputs of {56 * options.scale:g} MS/s into {2 * options.scale:g} Mb/s")
    print(f"{options.seconds:g} s each with both, with one sender killed, and with it restarted")
    heading = ["Killed", "Back end", "Dropped", "Loads", "Error rates", "Bits lost", "Bits slipped"]
    rows = (live_row(victim, options, complain) for victim in range(len(NAMES)))
    print_table([*heading, "Used again"], rows)


def measure_memory(options: argparse.Namespace, complain: Complain) -> None:
    with ExitStack() as stack:
        pair = Pair(stack, options)
        pair.watch(pair.seconds)  # until every buffer has been written all round
        held_mb = [read_holdings(pair.daemon.pid)[0]]
        pair.senders[1].kill()
        if pair.wait_for_state(1, "away") is None:
            complain("the input whose sender was killed is not away")
        for seconds in (SETTLE_S, LONG_ABSENCE * pair.seconds):
            pair.watch(seconds)
            held_mb.append(read_holdings(pair.daemon.pid)[0])
        backend = pair.status()["backend"]
    if held_mb[2] - held_mb[1] > MOST_GROWTH_MB:
        complain(f"the memory grew by over {MOST_GROWTH_MB} MB while an input was away")
    print("\nThe daemon's resident memory, in MB")
    later = f"{LONG_ABSENCE * pair.seconds:g} s later"
    row = [backend, *(f"{mb:.1f}" for mb in held_mb)]
    print_table(["Back end", "With both inputs", "Just after one has gone", later], [row])


PARTS = {"cost": measure_cost, "live": measure_live, "memory": measure_memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="all, unless given")
    parser.add_argument("--backend", default="auto", choices=["auto", "cpu", "cuda"], help="live")
    parser.add_argument("--scale", type=float, default=1, help="of live rates and file lengths")
    parser.add_argument("--seconds", type=float, default=5, help="of each file and each phase")
    options = parser.parse_args()

    complaints: list[str] = []
    for part in options.part or PARTS:
        PARTS[part](options, complaints.append)
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
