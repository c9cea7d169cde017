"""What the tests and the demonstration share."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PCMFM_BIN", ROOT / "build"))
EDGE_BITS = 16  # at either end of a signal, bits lack the neighbours that they are decided with


def free_tcp_endpoints(count: int) -> list[str]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"tcp://127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


def unpack(packed: bytes) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(packed, np.uint8))


def count_errors(sent: NDArray[np.uint8], received: NDArray[np.uint8]) -> int:
    """At one alignment for the whole run, so that a slip shows as a flood of errors."""
    assert abs(len(received) - len(sent)) <= EDGE_BITS
    inner = sent[EDGE_BITS : -2 * EDGE_BITS]
    return min(
        int(np.count_nonzero(inner != received[start : start + len(inner)]))
        for start in range(EDGE_BITS // 2, 3 * EDGE_BITS // 2)
    )
