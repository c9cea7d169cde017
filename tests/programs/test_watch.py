"""`pcmfm status --watch`."""

import fcntl
import json
import pty
import re
import struct
import subprocess
import termios

import pytest
import zmq
from common import PATIENCE_S, command, run
from rig import wait_until_readable
from watcher import transmitting

pytestmark = pytest.mark.threaded


def watch(spawn, endpoint, *flags, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return spawn(command("pcmfm", "status", endpoint, "--watch", *flags), bufsize=0, **options)


def read_until(file, *words):
    for _ in range(10 * PATIENCE_S):
        wait_until_readable(file)
        line = file.readline().decode()
        if all(word in line for word in words):
            return line
    pytest.fail(f"no line had {words}")


def test_it_shows_the_link_and_outlasts_the_daemon(station, capture, spawn):
    watching = watch(spawn, station.endpoints["status"], "--timeout=1")
    read_until(watching.stdout, "no answer from")
    station.start(capture, "input.socket=pull", "pcm.bert=pn15")
    read_until(watching.stdout, "main", "NO LOCK", "no pattern")
    with transmitting(station, capture, data="pn15", frequency_offset=7e3, mod_index=0.8):
        figures = read_until(watching.stdout, "main", "x▆", " 0 ").split()
    assert figures[1] == "LOCK" and figures[6:8] == ["off", "0"]
    assert list(map(float, figures[2:6])) == pytest.approx([16, 7e3, 1e5, 0.8], rel=0.08)
    station.stop()
    read_until(watching.stdout, "no answer from")
    watching.terminate()
    assert watching.wait(PATIENCE_S) == 0


def test_with_check_it_ends_at_the_first_trouble(sockets):
    flags = ["--watch", "--check", "--timeout=0.1"]
    assert (
        "no answer" in run("pcmfm", "status", sockets.endpoint("nobody"), *flags, status=1).stderr
    )


def test_a_signal_ends_the_wait_for_an_answer(sockets, spawn):
    mute = sockets.open(zmq.REP)
    mute.bind(endpoint := sockets.endpoint("mute"))
    watching = watch(spawn, endpoint, "--timeout=3600")
    mute.recv()
    watching.terminate()
    assert (watching.wait(PATIENCE_S), watching.stdout.read()) == (0, b"")


def on_a_terminal(sockets, spawn, status):
    """What one look at that status puts on a screen of 80 by 24."""
    stranger = sockets.open(zmq.REP)
    stranger.bind(endpoint := sockets.endpoint("stranger"))
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        watch(spawn, endpoint, "--check", stdout=terminal, stderr=terminal)
        stranger.recv()
        stranger.send(json.dumps(status).encode())
        shown = b""
        while b"the input is" not in shown or not shown.endswith(b"\n"):
            wait_until_readable(screen)
            shown += screen.read(4096)
    return shown.decode()


def test_no_text_from_the_daemon_can_drive_the_terminal(sockets, spawn):
    text = "\x1b]0;title\x07"
    channel = {"name": text, "frame_sync": {"state": text}, "fallback": {"cause": text}}
    hints = [{"channel": text, "text": f'{text} "é" \x9b'}]
    status = {"backend": text, "input": {"state": text}, "channels": [channel], "hints": hints}
    shown = on_a_terminal(sockets, spawn, status)
    assert shown.startswith("\x1b[H\x1b[J") and r'hint: \x1b]0;title\x07 "é" \x9b' in shown
    assert "\x1b]" not in shown and "\x07" not in shown


def test_many_channels_and_hints_fit_the_screen(sockets, spawn):
    channels = [{"name": f"c{index}", "locked": index < 25} for index in range(30)]
    hints = [{"text": 100 * "a"}] * 30
    shown = on_a_terminal(sockets, spawn, {"channels": channels, "hints": hints})
    lines = re.sub(r"\x1b\[[\d;]*\w", "", shown).splitlines()[:-1]
    assert sum(1 + len(line) // 80 for line in lines) < 24
    assert "and 20 more, of which 5 have no lock" in lines and lines[-1].startswith("and 27 more")
