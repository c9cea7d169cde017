"""What the tests, the measurements and the demonstration share."""

import os
import socket
import subprocess
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PCMFM_BIN", ROOT / "build"))
EDGE_BITS = 16  # at either end of a signal, bits lack the neighbours that they are decided with
PAGE_PERIOD_S = 0.5  # how often the monitor's page asks
PATIENCE_S = 60  # for what takes a moment, even under a sanitizer on a busy machine


def command(program: str, *arguments: object) -> list[str]:
    return [str(word) for word in (BIN / program, *arguments)]


def run(
    program: str, *arguments: object, status: int = 0, **options: Any
) -> subprocess.CompletedProcess[Any]:
    """Returns the finished process, with its standard error as text."""
    options.setdefault("stdout", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        command(program, *arguments),
        stderr=subprocess.PIPE,
        timeout=4 * PATIENCE_S,
        check=False,
        **options,
    )
    done.stderr = done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stderr
    return done


def peak_memory_mb(program: str, *arguments: object, **options: Any) -> float:
    """Runs it to its end. The figure in rusage will not do: it starts from this process's own."""
    words = command(program, *arguments)
    peak_kb = 0
    with subprocess.Popen(words, stderr=subprocess.PIPE, **options) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kb = max([peak_kb, *map(int, status.partition("VmHWM:")[2].split()[:1])])
            time.sleep(0.005)
        assert process.returncode == 0, process.communicate()[1]
    return peak_kb / 1024


def as_flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def as_sets(settings: Iterable[str]) -> list[str]:
    return [f"--set={setting}" for setting in settings]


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
