"""What the daemon tells systemd, heard on a real notify socket."""

import ctypes
import os
import select
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import zmq
from common import PATIENCE_S, command, run
from rig import wait_until

WATCHDOG_S = 0.2
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS_TOO = 0x40000000


class Supervisor:
    def __init__(self, listening, name):
        self.socket = listening
        self.socket.bind(name.replace("@", "\0"))
        self.socket.settimeout(PATIENCE_S)
        self.environment = {**os.environ, "NOTIFY_SOCKET": name}

    def hear(self):
        return self.socket.recv(99).decode()

    def hear_rest(self):
        messages = []
        while select.select([self.socket], [], [], 0)[0]:
            messages.append(self.hear())
        return messages

    def fill_queue(self):
        """The daemon's next message then blocks it until these are heard. Returns their number."""
        count = 0
        with suppress(BlockingIOError):
            while True:  # a sender each, so that it is not the sender's buffer that fills
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                    sender.sendto(b"", socket.MSG_DONTWAIT, self.socket.getsockname())
                count += 1
        return count

    def hear_after(self, count):
        return [self.hear() for _ in range(count + 1)][-1]


@pytest.fixture(params=["{}/notify", "@{}"], ids=["path", "abstract"])
def supervisor(request, sockets):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        yield Supervisor(listening, request.param.format(sockets.folder))


def is_listening(endpoint):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(endpoint.removeprefix("ipc://")) == 0


@contextmanager
def frozen_thread(process, name):
    """Holds that one thread still, as a debugger would, while the others run on."""

    def find():
        names = Path(f"/proc/{process.pid}/task").glob("*/comm")
        return [int(path.parent.name) for path in names if path.read_text() == f"{name}\n"]

    def ptrace(request):
        libc = ctypes.CDLL(None, use_errno=True)
        assert libc.ptrace(request, thread, None, None) == 0, os.strerror(ctypes.get_errno())

    def is_waiting():  # and so holds no lock that the others need
        return "(sleeping)" in Path(f"/proc/{process.pid}/task/{thread}/status").read_text()

    [thread] = wait_until(find)
    wait_until(is_waiting)
    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(thread, WAIT_FOR_THREADS_TOO)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def test_every_socket_is_bound_before_ready_is_said(station, capture, supervisor, spawn):
    waiting = supervisor.fill_queue()
    words = command("pcmfmd", *station.arguments(capture, "input.bind=true"))
    spawn(words, stdin=subprocess.DEVNULL, env=supervisor.environment)
    wait_until(lambda: all(map(is_listening, station.endpoints.values())))
    assert supervisor.hear_after(waiting) == "READY=1"


def test_a_daemon_that_cannot_bind_never_says_ready(station, capture, supervisor):
    station.use_tcp()
    station.sockets.open(zmq.PUB).bind(station.endpoints["status"])
    run("pcmfmd", *station.arguments(capture), status=1, env=supervisor.environment)
    assert supervisor.hear_rest() == ["STOPPING=1"]


def test_a_reload_is_announced_and_ends_with_its_new_socket_bound(station, capture, supervisor):
    station.start(capture, env=supervisor.environment)
    assert supervisor.hear() == "READY=1"
    moved = station.sockets.endpoint("moved")
    station.config.write_text(
        station.config.read_text().replace(station.endpoints["output"], moved)
    )
    waiting = supervisor.fill_queue()
    supervisor.hear()  # which leaves room for one message, and not for two
    station.process.send_signal(signal.SIGHUP)
    wait_until(lambda: is_listening(moved))
    assert supervisor.hear_after(waiting - 1) == "RELOADING=1"
    assert supervisor.hear() == "READY=1"


def test_the_watchdog_goes_unfed_while_a_receiver_hangs(station, capture, supervisor):
    watched = {**supervisor.environment, "WATCHDOG_USEC": f"{WATCHDOG_S * 1e6:.0f}"}
    station.launch(capture, env=watched)
    assert [supervisor.hear(), supervisor.hear()] == ["READY=1", "WATCHDOG=1"]

    with frozen_thread(station.process, "receiver"):
        supervisor.hear_rest()
        heard = []
        end_s = station.status()["uptime_s"] + 5 * WATCHDOG_S
        while station.status()["uptime_s"] < end_s:  # so the main loop does turn
            heard += supervisor.hear_rest()
            # One may have been on its way, and one is due for the receiver's last turn.
            assert len(heard) <= 2
    assert [supervisor.hear() for _ in range(3)] == 3 * ["WATCHDOG=1"]
