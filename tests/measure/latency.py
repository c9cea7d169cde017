"""The latency of a real pcmfmd under signal.look_ahead_ms, on a slow link and on a fast one."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from common import PATIENCE_S, as_sets, command, free_tcp_endpoints, unpack
from interferers import Tone
from lap import WORST_ERROR_RATE, make_lap
from report import print_table, scientific
from scene import Scene
from transmitter import Bits, Transmitter

SLOW_BIT_RATE = 1000
SLOW_SAMPLES_PER_BIT = 32
EDGE_BITS = 32
SETTLE_S = 0.5  # for subscriptions, which nothing acknowledges, and for the bits held in a pause
PLACEMENTS = {
    "host": ("detector.backend=cpu",),
    "detector": ("detector.backend=cuda", "resampler.kind=liquid"),
    "gpu": ("detector.backend=cuda", "resampler.kind=fused"),
}
Socket = zmq.Socket[bytes]


@dataclass(frozen=True)
class Link:
    """The samples are sent over and over."""

    samples: bytes
    format: str
    sent: Bits
    bit_rate: float
    samples_per_bit: int
    message_samples: int
    lead_bits: int  # are sent at once, so that the signal has been acquired when timing begins


def slow_link(mod_index: float = 0.7, is_biphase: bool = False, tone: Tone | None = None) -> Link:
    scene = Scene(1, SLOW_SAMPLES_PER_BIT / (1 + is_biphase))
    sent = scene.rng.integers(0, 2, 100_000).astype(np.uint8)
    line = np.column_stack([sent, 1 - sent]).ravel() if is_biphase else sent
    scene.send(Transmitter(ebn0_db=13, mod_index=mod_index, clock_error=0), bits=line)
    if tone:
        time_bits = np.arange(len(scene.samples)) / scene.samples_per_bit
        scene.samples += 10 ** (tone.db / 20) * tone.samples(time_bits, scene.rng)
    return Link(
        scene.samples.tobytes(), "cf32", sent, SLOW_BIT_RATE, SLOW_SAMPLES_PER_BIT, 320, 4000
    )


def cases(which: str) -> Iterator[tuple[str, Link, tuple[str, ...]]]:
    if which != "fast":
        plain = slow_link()
        yield "1,000 b/s", plain, ()
        yield "with no bound", plain, ("signal.look_ahead_ms=600000",)
        yield "with a tone", slow_link(tone=Tone(10, 0.21)), ()
        yield "with the equalizer", plain, ("equalizer.enabled=true",)
        yield "searching 10 bit rates", plain, ("signal.search_range=10k",)
        yield "biphase", slow_link(is_biphase=True), ("pcm.code=biphase-l",)
        yield "wide FSK, found", slow_link(mod_index=4), ()
    if which != "slow":
        lap = make_lap(28)
        fast = Link(lap.samples, "ci16", lap.sent[0], 2e6, 28, 16384, 0)
        yield "2 Mb/s", fast, ()
        yield "with the least bound", fast, ("signal.look_ahead_ms=0.1",)


class Daemon:
    def __init__(self, stack: ExitStack, link: Link, settings: tuple[str, ...]) -> None:
        context: zmq.Context[Socket] = zmq.Context()
        stack.callback(context.destroy, 0)
        source, status, output = free_tcp_endpoints(3)
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "conf")
        buffer_ms = 500 + 1e3 * link.lead_bits / link.bit_rate
        config.write_text(f"""
            input = {{ endpoint = "{source}"; format = "{link.format}"; buffer_ms = {buffer_ms};
                      sample_rate = {link.bit_rate * link.samples_per_bit}; }};
            signal = {{ bit_rate = {link.bit_rate}; }};
            output = {{ endpoint = "{output}"; }};
            status = {{ endpoint = "{status}"; }};""")
        words = command("pcmfmd", "--config", config, *as_sets(settings))
        self.process = stack.enter_context(subprocess.Popen(words, stderr=subprocess.PIPE))
        stack.callback(self.process.terminate)

        self.sender, self.client, self.subscriber = map(
            context.socket, (zmq.XPUB, zmq.REQ, zmq.SUB)
        )
        self.sender.sndhwm = self.subscriber.rcvhwm = 0
        self.sender.bind(source)
        self.client.connect(status)
        self.subscriber.connect(output)
        self.subscriber.subscribe(b"")

    def is_listening(self) -> bool:
        deadline_s = time.monotonic() + PATIENCE_S
        while not self.sender.poll(100):
            if self.process.poll() is not None or time.monotonic() > deadline_s:
                return False
        time.sleep(SETTLE_S)
        return True

    def status(self) -> Any:
        self.client.rcvtimeo = PATIENCE_S * 1000
        self.client.send(b"status")
        return json.loads(self.client.recv())


def stream(daemon: Daemon, link: Link, seconds: float) -> tuple[bytes, Any]:
    """A byte's latency runs from the sending of the message in which its first bit begins."""
    sample_bytes = 8 if link.format == "cf32" else 4
    message_bytes = link.message_samples * sample_bytes
    message_bits = link.message_samples / link.samples_per_bit
    samples = memoryview(link.samples)
    lead_messages = round(link.lead_bits / message_bits)
    sent_s: list[float] = []
    arrived_s: list[float] = []
    received: list[bytes] = []
    began_s = time.perf_counter()
    while (now_s := time.perf_counter() - began_s) < seconds:
        if daemon.subscriber.getsockopt(zmq.EVENTS) == zmq.POLLIN:
            arrived_s.append(now_s)
            received.append(daemon.subscriber.recv())
        elif now_s >= (len(sent_s) - lead_messages) * message_bits / link.bit_rate:
            daemon.sender.send(
                samples[len(sent_s) * message_bytes % len(samples) :][:message_bytes]
            )
            sent_s.append(now_s)
        elif link.bit_rate == SLOW_BIT_RATE:
            time.sleep(0.001)
        else:
            os.sched_yield()  # the shortest sleep would add a twentieth of a millisecond
    out_s = np.repeat(arrived_s, [len(message) for message in received])
    carriers = (8 * np.arange(len(out_s)) / message_bits).astype(int)
    latency_s = out_s - np.take(sent_s, carriers, mode="clip")
    return b"".join(received), latency_s[carriers >= lead_messages]


def error_rate(link: Link, packed: bytes) -> float:
    """At the one alignment that fits best, so that a slip is a flood of errors."""
    received = unpack(packed)[EDGE_BITS:]
    sent = np.resize(link.sent, len(received) + 2 * EDGE_BITS)
    lags = range(EDGE_BITS - 2, EDGE_BITS + 3)
    return min(float(np.mean(received != sent[lag:][: len(received)])) for lag in lags)


def measure(link: Link, settings: tuple[str, ...], seconds: float) -> list[str] | None:
    """None if the daemon does not start, as without a GPU."""
    with ExitStack() as stack:
        daemon = Daemon(stack, link, settings)
        if not daemon.is_listening():
            return None
        packed, latency_s = stream(daemon, link, seconds)
        status = daemon.status()
    rate, dropped = error_rate(link, packed), status["input"]["dropped_samples"]
    if rate > WORST_ERROR_RATE and not dropped:
        sys.exit(f"{settings}: the error rate is {scientific(rate)}")
    latency = "{:.2f} / {:.2f}" if link.bit_rate > SLOW_BIT_RATE else "{:.0f} / {:.0f}"
    return [
        latency.format(*1e3 * np.percentile(latency_s, [50, 99])) if len(latency_s) else "-",
        f"{status['latency_ms']:.4g}",
        f"{status['load']:.3f}",
        str(dropped),
        scientific(rate),
    ]


def rows(options: argparse.Namespace) -> Iterator[list[str]]:
    for name, link, settings in cases(options.links):
        for placement in options.placement or PLACEMENTS:
            if row := measure(link, settings + PLACEMENTS[placement], options.seconds):
                yield [name, placement, *row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", default="both", choices=["slow", "fast", "both"])
    parser.add_argument("--placement", action="append", choices=PLACEMENTS, help="all that work")
    parser.add_argument("--seconds", type=float, default=4.5)
    options = parser.parse_args()
    print(f"\nLatency over loopback, {options.seconds:g} s each")
    heading = ["Link", "Placement", "Latency, ms: median / 99 %", "`latency_ms`", "Load"]
    print_table([*heading, "Dropped", "Error rate"], rows(options))


if __name__ == "__main__":
    main()
