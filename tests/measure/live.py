"""A real pcmfmd over loopback, in real time: many channels, a fast one, and a usual one."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from common import PATIENCE_S, as_flags, as_sets, command, free_tcp_endpoints
from lap import EBN0_DB, LAP_BITS, WORST_ERROR_RATE, make_lap
from report import print_table, scientific

SETTLE_S = 0.5  # for subscriptions, which nothing acknowledges, and for the bits held in a pause
Socket = zmq.Socket[bytes]


@dataclass(frozen=True)
class Case:
    channels: int
    bit_rate: float
    samples_per_bit: float
    message_samples: int
    lap_bits: int = LAP_BITS


CASES = {
    "channels": Case(64, 1e6, 250, 65536, lap_bits=61440),
    "fast": Case(1, 100e6, 2.5, 65536),
    "usual": Case(1, 2e6, 28, 16384),
}


class Trial:
    """A running daemon, with a subscriber on each channel."""

    def __init__(
        self, stack: ExitStack, case: Case, options: argparse.Namespace, *settings: str
    ) -> None:
        self.stack, self.case, self.seconds = stack, case, float(options.seconds)
        self.bit_rate: float = case.bit_rate * options.scale
        self.sample_rate = self.bit_rate * case.samples_per_bit
        self.lap = make_lap(case.samples_per_bit, case.channels, case.lap_bits)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.context: zmq.Context[Socket] = zmq.Context()
        stack.callback(self.context.destroy, 0)
        self.input, status, *outputs = free_tcp_endpoints(2 + case.channels)

        (self.folder / "conf").write_text(self.configure(options.backend, status, outputs))
        self.daemon = self.start("pcmfmd", "--config", self.folder / "conf", *as_sets(settings))
        self.client = self.connect(zmq.REQ, status)
        self.subscribers = [self.connect(zmq.SUB, output) for output in outputs]
        for subscriber in self.subscribers:
            subscriber.subscribe(b"")
        self.received: list[list[bytes]] = [[] for _ in outputs]
        self.status()
        time.sleep(SETTLE_S)

    def configure(self, backend: str, status: str, outputs: list[str]) -> str:
        channels = ", ".join(
            f'{{ name = "c{n}"; signal = {{ frequency_offset = {carrier * self.sample_rate}; }};'
            f'   output = {{ endpoint = "{outputs[n]}"; }}; }}'
            for n, carrier in enumerate(self.lap.carriers)
        )
        return f"""
            input = {{ endpoint = "{self.input}"; format = "ci16";
                      sample_rate = {self.sample_rate}; }};
            signal = {{ bit_rate = {self.bit_rate}; }};
            detector = {{ backend = "{backend}"; }};
            status = {{ endpoint = "{status}"; }};
            channels = ({channels});"""

    def start(self, program: str, *arguments: object) -> "subprocess.Popen[bytes]":
        with open(self.folder / "log", "ab") as log:
            process = subprocess.Popen(command(program, *arguments), stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def start_replay(self) -> "subprocess.Popen[bytes]":
        (self.folder / "lap").write_bytes(self.lap.samples)
        flags = as_flags(endpoint=self.input, format="ci16", sample_rate=self.sample_rate)
        flags += as_flags(message_samples=self.case.message_samples)
        return self.start("pcmfm", "replay", self.folder / "lap", "--loop", *flags)

    def connect(self, kind: int, endpoint: str) -> Socket:
        socket = self.context.socket(kind)
        socket.rcvhwm = 0
        socket.connect(endpoint)
        return socket

    def status(self) -> Any:
        self.client.send(b"status")
        deadline = time.monotonic() + PATIENCE_S
        while not self.client.poll(100):
            if self.daemon.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"pcmfmd does not answer:\n{(self.folder / 'log').read_text()}")
        return json.loads(self.client.recv())

    def collect(self) -> None:
        for subscriber, messages in zip(self.subscribers, self.received, strict=True):
            with suppress(zmq.Again):
                while True:
                    messages.append(subscriber.recv(zmq.NOBLOCK))


@dataclass(frozen=True)
class Outcome:
    sent_rate: float  # samples a second
    load: float


def replay(trial: Trial) -> Outcome:
    sender = trial.start_replay()
    seen: list[Any] = []
    while not seen or seen[-1]["uptime_s"] - seen[0]["uptime_s"] < trial.seconds:
        time.sleep(0.1)
        trial.collect()
        if sender.poll() is not None:
            sys.exit(f"the sender has ended:\n{(trial.folder / 'log').read_text()}")
        if (status := trial.status())["input"]["samples"] > 0:
            seen.append(status)
    sender.terminate()
    samples = seen[-1]["input"]["samples"] - seen[0]["input"]["samples"]
    seconds = seen[-1]["uptime_s"] - seen[0]["uptime_s"]
    return Outcome(samples / seconds, float(np.median([status["load"] for status in seen])))


def measure(name: str, options: argparse.Namespace, complain: Callable[[str], None]) -> list[str]:
    with ExitStack() as stack:
        trial = Trial(stack, CASES[name], options)
        outcome = replay(trial)
        time.sleep(SETTLE_S)
        status = trial.status()
        trial.collect()
    rate = max(trial.lap.error_rate(n, b"".join(got)) for n, got in enumerate(trial.received))
    dropped = status["input"]["dropped_samples"]
    if rate > WORST_ERROR_RATE and not dropped:
        complain(f"{name}: the error rate is over {scientific(WORST_ERROR_RATE)}")
    return [
        f"{trial.case.channels} of {trial.bit_rate / 1e6:g} Mb/s",
        status["backend"],
        f"{outcome.sent_rate / 1e6:.1f} of {trial.sample_rate / 1e6:g}",
        str(dropped),
        f"{outcome.load:.2f}",
        scientific(rate),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="all, unless given")
    parser.add_argument("--backend", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies every rate")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()

    complaints: list[str] = []
    print(f"\nLive over loopback: ci16, fused, MSD-7, {EBN0_DB} dB, {options.seconds:g} s each")
    heading = ["Channels", "Back end", "MS/s sent", "Dropped", "Load", "Worst error rate"]
    rows = (measure(name, options, complaints.append) for name in options.case or CASES)
    print_table(heading, rows)
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
