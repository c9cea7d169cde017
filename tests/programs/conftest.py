"""Fixtures, and the sanitizers' options for the programs under test."""

import os
import select
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import scene
import zmq
from common import BIN, PATIENCE_S, as_sets, command, run
from rig import generate
from station import Station
from supervisor import Supervisor

collect_ignore = ["interop", "package"]  # unless they are named, since they need more packages

HERE = Path(__file__).resolve().parent
# A sanitizer's finding must not pass for one of the programs' own exit statuses.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "exitcode=99:protect_shadow_gap=0",  # CUDA maps memory in that gap
    "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
    "LSAN_OPTIONS": f"suppressions='{HERE / 'leak-sanitizer.supp'}':print_suppressions=0",
    "TSAN_OPTIONS": f"exitcode=99:suppressions='{HERE / 'thread-sanitizer.supp'}'",
}


def pytest_configure(config):
    config.addinivalue_line("markers", "threaded: exercises the programs' threads")
    config.addinivalue_line("markers", "heavy: computes too much to run under ThreadSanitizer")
    config.addinivalue_line("markers", "emulated: needs a GPU, and is short enough to emulate")
    for name, options in SANITIZER_OPTIONS.items():
        os.environ[name] = f"{options}:{os.environ.get(name, '')}"
    for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"):
        os.environ.pop(name, None)  # whatever runs the tests is not the daemon's supervisor


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("capture"))


@pytest.fixture(scope="session")
def why_no_gpu(capture):
    flags = [*capture.flags, "--set=detector.backend=cuda"]
    words = command("pcmfm", "demod", capture.path, "-o", os.devnull, *flags)
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    return done.stderr.partition("detector.backend is cuda, but ")[2].strip()


@pytest.fixture(params=["cpu", "cuda"])
def backend(request, why_no_gpu):
    """With PCMFM_REQUIRE_GPU set, a GPU that cannot be used fails the test instead."""
    if request.param == "cuda" and why_no_gpu:
        (pytest.fail if os.environ.get("PCMFM_REQUIRE_GPU") else pytest.skip)(why_no_gpu)
    return request.param


@pytest.fixture
def gpu_fault(tmp_path, backend):
    """An environment for a program, and the file whose making then breaks its GPU."""
    trigger = tmp_path / "fault"
    preload = {"LD_PRELOAD": str(BIN / "gpu-fault.so")} if (BIN / "gpu-fault.so").exists() else {}
    return {**os.environ, **preload, "PCMFM_GPU_FAULT": str(trigger)}, trigger


@pytest.fixture
def either_receiver(backend, monkeypatch):
    """Has every scene received on the host, and then wholly on a GPU."""
    if backend == "cuda":
        monkeypatch.setattr(
            scene, "USUAL_SETTINGS", [*scene.USUAL_SETTINGS, *scene.WHOLLY_ON_A_GPU]
        )


@pytest.fixture
def check(tmp_path):
    """Returns what --check prints, or its complaint."""

    def run_check(text, *settings, status=0):
        (tmp_path / "a.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        flags = ["--config", "a.conf", "--check", *as_sets(settings)]
        done = run("pcmfmd", *flags, status=status, cwd=tmp_path)
        return done.stderr if status else done.stdout.decode()

    return run_check


@pytest.fixture
def spawn():
    """Like subprocess.Popen, but nothing outlives the test."""
    processes = []

    def start(words, **options):
        processes.append(subprocess.Popen(words, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


class Sockets:
    def __init__(self, folder):
        self.folder = folder
        self.context = zmq.Context()
        self.opened = []

    def endpoint(self, name):
        return f"ipc://{self.folder}/{name}"

    def open(self, kind):
        opened = self.context.socket(kind)
        opened.linger = 0
        opened.rcvtimeo = opened.sndtimeo = PATIENCE_S * 1000
        self.opened.append(opened)
        return opened


@pytest.fixture
def sockets():
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="pcmfm") as folder:
        sockets = Sockets(folder)
        yield sockets
        sockets.context.destroy()


class Listener:
    def __init__(self, udp):
        udp.bind(("127.0.0.1", 0))
        self.udp = udp
        self.endpoint = f"udp://127.0.0.1:{udp.getsockname()[1]}"

    def receive_rest(self):
        datagrams = []
        while select.select([self.udp], [], [], 0.2)[0]:
            datagrams.append(self.udp.recv(65536))
        return datagrams


@pytest.fixture
def listener():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        yield Listener(udp)


@pytest.fixture(params=["{}/notify", "@{}"], ids=["path", "abstract"])
def supervisor(request, sockets):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        yield Supervisor(listening, request.param.format(sockets.folder))


@pytest.fixture
def station(tmp_path, sockets, spawn):
    return Station(tmp_path, sockets, spawn)
