"""Runs pcmfmd against a 56 MS/s generator on loopback, and counts the errors in its bits."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zmq
from common import BIN, EDGE_BITS, ROOT, count_errors, free_tcp_endpoints, unpack

SECONDS = 5
EBN0_DB = 8
EXPECTED_RATE = 5.6e-5  # MSD-7 with perfect synchronisation, by Monte Carlo
WORST_RATE = 3 * EXPECTED_RATE
PATIENCE_MS = 30_000

Socket = zmq.Socket[bytes]


class DemoError(Exception):
    pass


@contextmanager
def running(program: str, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    print("$", program, *arguments, flush=True)
    with subprocess.Popen([BIN / program, *arguments], cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.terminate()
    if process.returncode != 0:
        raise DemoError(f"{program} exited with status {process.returncode}")


def ask_status(client: Socket) -> Any:
    client.send(b"status")
    if not client.poll(PATIENCE_MS):
        raise DemoError("pcmfmd does not answer")
    return json.loads(client.recv())


def show(status: Any) -> None:
    channel = status["channels"][0]
    link = "no lock"
    if channel["locked"]:
        link = f"locked, Eb/N0 {channel['ebn0_db']:.1f} dB, h {channel['mod_index']:.3f}"
        link += f", carrier {channel['frequency_offset_hz']:+.0f} Hz"
    work = f"load {status['load']:.2f} on {status['backend']}"
    print(f"  {channel['bits']:>10,} bits  {link}, {work}", flush=True)


def collect(subscriber: Socket, client: Socket, generator: "subprocess.Popen[bytes]") -> bytes:
    """All that is published, until the generator has ended and the daemon has fallen silent."""
    received = bytearray()
    shown_at = heard_at = time.monotonic()
    while time.monotonic() - heard_at < (PATIENCE_MS / 1000 if generator.poll() is None else 1):
        time.sleep(0.02)  # reading in bursts leaves the cores to the programs
        while subscriber.poll(0):
            received += subscriber.recv()
            heard_at = time.monotonic()
        if time.monotonic() - shown_at >= 1 and generator.poll() is None:
            show(ask_status(client))
            shown_at = time.monotonic()
    return bytes(received)


def stream(sent_path: Path) -> tuple[bytes, Any]:
    """The bits that the daemon published, and its last status."""
    source, output, status, monitor = free_tcp_endpoints(4)
    # Over PUSH and PULL, a machine that is too slow takes longer instead of dropping samples.
    settings = {"input.endpoint": source, "output.endpoint": output, "status.endpoint": status}
    settings["monitor.listen"] = monitor.removeprefix("tcp://")
    daemon = ["--config=config/pcmfmd.conf", "--set=input.socket=pull"]
    daemon += ["--set=resampler.kind=liquid", "--set=detector.kind=msd"]  # as that file has them
    daemon += [f"--set={key}={value}" for key, value in settings.items()]
    generator = ["gen", f"--endpoint={source}", "--socket=push", f"--seconds={SECONDS}"]
    generator += [f"--ebn0={EBN0_DB}", "--frequency-offset=37k", f"--save-bits={sent_path}"]

    with ExitStack() as stack:
        context: zmq.Context[Socket] = stack.enter_context(zmq.Context())
        context.setsockopt(zmq.LINGER, 0)
        subscriber = stack.enter_context(context.socket(zmq.SUB))
        client = stack.enter_context(context.socket(zmq.REQ))
        stack.enter_context(running("pcmfmd", *daemon))
        subscriber.subscribe(b"")
        subscriber.connect(output)
        client.connect(status)
        ask_status(client)
        time.sleep(0.5)  # for the subscription, which nothing acknowledges
        received = collect(subscriber, client, stack.enter_context(running("pcmfm", *generator)))
        return received, ask_status(client)


def compare(sent_bytes: bytes, received_bytes: bytes) -> tuple[int, int]:
    """The errors, and the bits that they were counted in."""
    sent, received = unpack(sent_bytes), unpack(received_bytes)
    if abs(len(sent) - len(received)) > EDGE_BITS:
        raise DemoError(f"{len(sent):,} bits were sent, but {len(received):,} came out")
    return count_errors(sent, received), len(sent) - 3 * EDGE_BITS


def demonstrate() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sent_path = Path(folder) / "sent.bits"
        received, status = stream(sent_path)
        errors, bits = compare(sent_path.read_bytes(), received)
    channel = status["channels"][0]
    locked_share = channel["locked_bits"] / channel["bits"]
    print(f"\nLocked for {locked_share:.2%} of the bits.")
    print(f"{errors} errors in {bits:,} bits at an Eb/N0 of {EBN0_DB} dB: {errors / bits:.1e}.")
    print(f"With perfect synchronisation, this detector would make {EXPECTED_RATE:.1e}.")
    if locked_share < 0.99 or errors / bits > WORST_RATE:
        raise DemoError(f"expected steady lock and an error rate below {WORST_RATE:.1e}")


if __name__ == "__main__":
    try:
        demonstrate()
    except DemoError as error:
        sys.exit(f"The demonstration failed: {error}")
