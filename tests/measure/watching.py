"""What the monitor costs a daemon that receives in real time."""

import argparse
import selectors
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import PAGE_PERIOD_S, free_tcp_endpoints
from live import CASES, Case, Trial
from numpy.typing import NDArray
from report import print_table

PAGE_PATHS = ["/status", "/page/spectrum", "/page/eye?channel=c0", "/page/history?from={second}"]


@dataclass(frozen=True)
class Audience:
    connections: int
    period_s: float = PAGE_PERIOD_S  # between a connection's requests
    reads: bool = True
    nap_s: float = 0.02  # between looks at all of them


AUDIENCES = {
    "Nobody": Audience(0),
    "A page": Audience(len(PAGE_PATHS)),
    "10 pages": Audience(10 * len(PAGE_PATHS)),
    "A client that never pauses": Audience(1, 0, nap_s=1e-4),
    "200 that never pause": Audience(200, 0),
    "200 that never read": Audience(200, reads=False),
}


def thread_seconds(pid: int) -> NDArray[np.float64]:
    """On a core so far: the main thread's, and all the others'."""
    seconds = np.zeros(2)
    for task in Path(f"/proc/{pid}/task").iterdir():
        seconds[int(task.name != str(pid))] += (
            int((task / "schedstat").read_text().split()[0]) / 1e9
        )
    return seconds


def visit(trial: Trial, port: int, audience: Audience, seconds: float) -> int:
    """Returns the number of answers."""
    answers, began_s = 0, time.monotonic()
    first_second = trial.status()["uptime_s"] - 1
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        due_s = {}
        for index in range(audience.connections):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(client, selectors.EVENT_READ, client)
            due_s[client] = audience.period_s * (index // len(PAGE_PATHS)) / 10
        while (now_s := time.monotonic() - began_s) < seconds:
            for index, client in enumerate(due_s):
                if due_s[client] <= now_s:
                    second = int(first_second + now_s)
                    path = PAGE_PATHS[index % len(PAGE_PATHS)].format(second=second)
                    client.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
                    due_s[client] = seconds if audience.reads else now_s + audience.period_s
            for key, _ in selector.select(0) if audience.reads else []:
                if (answer := key.data.recv(1 << 20)).startswith(b"HTTP/1.1 "):
                    answers += answer.startswith(b"HTTP/1.1 200")
                    due_s[key.data] = now_s + audience.period_s
            trial.collect()
            time.sleep(audience.nap_s)
    return answers


def measure(case: Case, options: argparse.Namespace) -> list[list[str]]:
    """The audiences take turns, so that the machine's own drift falls on all alike."""
    port = int(free_tcp_endpoints(1)[0].rpartition(":")[2])
    figures: dict[str, list[list[float]]] = {name: [] for name in AUDIENCES}
    with ExitStack() as stack:
        trial = Trial(stack, case, options, f"monitor.listen=127.0.0.1:{port}")
        trial.start_replay()
        visit(trial, port, AUDIENCES["Nobody"], 1)
        for name in options.rounds * list(AUDIENCES):
            before, dropped = thread_seconds(trial.daemon.pid), trial.status()["input"]
            answers = visit(trial, port, AUDIENCES[name], options.seconds)
            cores = (thread_seconds(trial.daemon.pid) - before) / options.seconds
            drops = trial.status()["input"]["dropped_samples"] - dropped["dropped_samples"]
            figures[name].append([answers / options.seconds, *(100 * cores), drops])
    rows = []
    for name, turns in figures.items():
        rate, main_thread, others, _ = np.median(turns, axis=0)
        spread = "{:.1f} to {:.1f}".format(*np.percentile(turns, [25, 75], axis=0)[:, 2])
        drops = sum(turn[-1] for turn in turns)
        rows.append(
            [name, f"{rate:.0f}", f"{main_thread:.2f}", f"{others:.1f} ({spread})", f"{drops}"]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", default="usual", choices=CASES)
    parser.add_argument("--backend", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies every rate")
    parser.add_argument("--seconds", type=float, default=5, help="of each turn")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"\nWatching: medians of {options.rounds} turns of {options.seconds:g} s")
    heading = ["Audience", "Answers a second", "Main thread, % of a core"]
    heading += ["The other threads (quartiles)", "Dropped"]
    print_table(heading, measure(CASES[options.case], options))


if __name__ == "__main__":
    main()
