"""systemd's end of a notify socket, and a way to make a thread hang."""

import ctypes
import os
import select
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from common import PATIENCE_S
from rig import wait_until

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


@contextmanager
def frozen_thread(process, name):
    """Holds the newest thread of that name still, as a debugger would, while the others run on."""

    def find():
        names = Path(f"/proc/{process.pid}/task").glob("*/comm")
        return [int(path.parent.name) for path in names if path.read_text() == f"{name}\n"]

    def ptrace(request):
        return ctypes.CDLL(None).ptrace(request, thread, None, None) == 0

    def is_waiting():  # and so holds no lock that the others need
        return "(sleeping)" in Path(f"/proc/{process.pid}/task/{thread}/status").read_text()

    thread = max(wait_until(find))
    wait_until(is_waiting)
    if not ptrace(PTRACE_SEIZE):
        pytest.skip("this host does not let one thread of a child be stopped")
    assert ptrace(PTRACE_INTERRUPT)
    os.waitpid(thread, WAIT_FOR_THREADS_TOO)
    try:
        yield
    finally:
        assert ptrace(PTRACE_DETACH)
