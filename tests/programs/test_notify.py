"""What the daemon tells systemd, heard on a real notify socket."""

import signal
import socket
import subprocess

import pytest
import zmq
from common import PATIENCE_S, command, run
from rig import wait_until
from supervisor import frozen_thread

pytestmark = pytest.mark.threaded
WATCHDOG_S = 0.2


def is_listening(endpoint):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(endpoint.removeprefix("ipc://")) == 0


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


def test_a_refused_reload_ends_in_readiness_too(station, capture, supervisor):
    station.start(capture, env=supervisor.environment)
    assert station.reload("{")["reloads"]["refused"] == 1
    assert [supervisor.hear() for _ in range(3)] == ["READY=1", "RELOADING=1", "READY=1"]


@pytest.mark.parametrize("thread", ["receiver", "ingest"])
def test_the_watchdog_is_fed_when_idle_but_not_while_a_thread_hangs(
    station, capture, supervisor, thread
):
    watched = {**supervisor.environment, "WATCHDOG_USEC": f"{WATCHDOG_S * 1e6:.0f}"}
    station.launch(capture, env=watched)
    assert [supervisor.hear(), supervisor.hear()] == ["READY=1", "WATCHDOG=1"]

    with frozen_thread(station.process, thread):
        supervisor.hear_rest()
        heard = []
        end_s = station.status()["uptime_s"] + 5 * WATCHDOG_S
        while station.status()["uptime_s"] < end_s:  # so the main loop does turn
            heard += supervisor.hear_rest()
            # One may have been on its way, and one is due for the thread's last turn.
            assert len(heard) <= 2
    assert [supervisor.hear() for _ in range(3)] == 3 * ["WATCHDOG=1"]
    station.process.terminate()
    wait_until(lambda: supervisor.hear() == "STOPPING=1")
    assert station.process.wait(PATIENCE_S) == 0
