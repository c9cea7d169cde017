"""Makes the signals that the tests give the built programs, feeds them in, and waits."""

import fcntl
import json
import re
import select
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import PATIENCE_S, as_flags, as_sets, run, unpack

SAMPLE_BYTES = {"ci16": 4, "cf32": 8, "ci8": 2, "cu8": 2}


def wait_until(condition, period_s=0.02):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(period_s)
    return result


def wait_until_readable(file):
    assert select.select([file], [], [], PATIENCE_S)[0], "waited in vain"


def printed_values(printed, member):
    """Every value of that member in what --check prints."""
    return re.findall(rf'\b{member} = "?([^";]*)"?;', printed)


def feed(pipe, data):
    """Returns once the data has been read, so the pipe cannot join it to what follows."""
    pipe.write(data)
    pipe.flush()
    wait_until(lambda: not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))), period_s=1e-4)


@dataclass
class Capture:
    path: Path
    sent: np.ndarray
    format: str
    sample_rate: float
    bit_rate: float

    @property
    def samples(self):
        return self.path.stat().st_size // SAMPLE_BYTES[self.format]

    @property
    def flags(self):
        return as_flags(format=self.format, sample_rate=self.sample_rate, bit_rate=self.bit_rate)

    @property
    def settings(self):
        return [
            f"input.format={self.format}",
            f"input.sample_rate={self.sample_rate}",
            f"signal.bit_rate={self.bit_rate}",
        ]


def generate(folder, bits=20_000, format="ci16", sample_rate=1e6, bit_rate=1e5, ebn0=16, **more):
    """By default, a short signal that is strong enough to be received without an error."""
    path, sent = folder / "capture.iq", folder / "sent.bits"
    flags = as_flags(format=format, sample_rate=sample_rate, bit_rate=bit_rate, ebn0=ebn0, **more)
    run("pcmfm", "gen", "--force", "-o", path, "--bits", bits, "--save-bits", sent, *flags)
    return Capture(path, unpack(sent.read_bytes())[:bits], format, sample_rate, bit_rate)


def demodulate(capture, *settings):
    """The output's bytes and the report; on the CPU, unless the settings say otherwise."""
    report = capture.path.with_name("report.json")
    flags = [*capture.flags, *as_sets(["detector.backend=cpu", *settings])]
    done = run("pcmfm", "demod", capture.path, "-o", "-", "--report", report, *flags)
    return done.stdout, json.loads(report.read_text())
