"""pcmfmd over real sockets."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import zmq
from common import EDGE_BITS, PATIENCE_S, count_errors, run, unpack
from rig import SAMPLE_BYTES, generate, wait_until

pytestmark = pytest.mark.threaded
ESTIMATES = ("ebn0_db", "frequency_offset_hz", "bit_rate_hz", "mod_index")


def send(sender, data, message_bytes=4099):
    for start in range(0, len(data), message_bytes):
        sender.send(data[start : start + message_bytes])


def bytes_for(bits):
    return (bits - EDGE_BITS) // 8


def test_receives_over_tcp_and_says_what_it_sees(tmp_path, station, backend):
    capture = generate(tmp_path, 40_000, ebn0=14, frequency_offset=7e3, clock_ppm=500)
    station.use_tcp()
    station.start(capture, f"detector.backend={backend}")
    sender = station.open_sender()
    data = capture.path.read_bytes()
    send(sender, data[:-4000])

    def ask_while_trickling(status):
        nonlocal tail
        sender.send(tail[:4])
        tail = tail[4:]
        return status["channels"][0]["bits"] > 30_000

    tail = data[-4000:]
    status = station.wait_for_status(ask_while_trickling)
    sender.send(tail)
    channel = status["channels"][0]
    assert (status["backend"], status["input"]["state"]) == (backend, "streaming")
    assert status["input"]["level_dbfs"] == pytest.approx(-14, abs=0.2)
    assert status["load"] > 0 and status["latency_ms"] > 0
    assert channel["name"] == "main" and channel["locked"]
    assert channel["ebn0_db"] == pytest.approx(14, abs=1)
    assert channel["frequency_offset_hz"] == pytest.approx(7e3, abs=200)
    assert channel["bit_rate_hz"] == pytest.approx(100_050, abs=10)
    assert channel["mod_index"] == pytest.approx(0.7, abs=0.02)

    station.wait_for_capture(capture.samples, capture.sent)
    assert count_errors(capture.sent, unpack(station.stop())) == 0
    assert f"back end: {backend}" in station.log
    assert "main: locked" in station.log


@pytest.mark.parametrize("format", SAMPLE_BYTES)
def test_each_format_in_messages_that_split_samples(tmp_path, station, format):
    capture = generate(tmp_path, format=format)
    station.start(capture, "output.format=unpacked")
    send(station.open_sender(), capture.path.read_bytes())
    status = station.wait_for_capture(capture.samples, capture.sent)

    assert (status["input"]["samples"], status["input"]["dropped_samples"]) == (capture.samples, 0)
    assert count_errors(capture.sent, np.frombuffer(station.stop(), np.uint8)) == 0


def test_overload_drops_are_counted_and_keep_the_bit_count(tmp_path, station):
    capture = generate(tmp_path, 100_000)
    data = capture.path.read_bytes()
    tail_bits = 4000
    cut = len(data) * (100_000 - tail_bits) // 100_000 + 1  # within a sample
    station.start(capture, "input.buffer_ms=100", "output.format=unpacked", "resampler.kind=liquid")
    sender = station.open_sender()
    sender.send(data[:cut])  # nine buffers' worth at once
    station.receive(100_000 - tail_bits - EDGE_BITS)
    sender.send(data[cut:])
    counted = station.wait_for_capture(capture.samples, capture.sent)["input"]
    received = np.frombuffer(station.stop(), np.uint8)

    assert counted["samples"] == capture.samples
    assert 0 < counted["dropped_samples"] < capture.samples
    assert len(received) == pytest.approx(100_000, abs=4)
    ones_kept = (capture.samples - counted["dropped_samples"]) / 10 / 2
    assert received.sum() == pytest.approx(ones_kept, rel=0.05)  # the gap is zeros
    assert count_errors(capture.sent[-tail_bits:], received[-tail_bits:]) == 0
    assert "dropping samples" in station.log
    assert "main: cannot keep up" in station.log


def test_pull_holds_the_sender_back_and_drops_nothing(tmp_path, station):
    capture = generate(tmp_path, 100_000)
    station.start(capture, "input.socket=pull", "input.bind=true", "input.buffer_ms=2")
    sender = station.sockets.open(zmq.PUSH)
    sender.connect(station.endpoints["input"])
    send(sender, capture.path.read_bytes(), 100_001)  # each is twelve buffers' worth

    assert station.wait_for_capture(capture.samples, capture.sent)["input"]["dropped_samples"] == 0
    assert count_errors(capture.sent, unpack(station.stop())) == 0


def test_a_pause_publishes_what_is_held_and_costs_no_slip(station, capture):
    station.start(capture)
    waiting = station.status()
    assert waiting["input"]["state"] == "waiting"
    assert waiting["input"]["level_dbfs"] is None

    sender = station.open_sender()
    data = capture.path.read_bytes()
    send(sender, data[: len(data) // 2])
    station.receive(bytes_for(len(capture.sent) // 2))
    stalled = station.wait_for_status(lambda status: status["input"]["state"] == "stalled")
    channel = stalled["channels"][0]
    assert not channel["locked"] and channel["locked_bits"] > 0
    assert all(channel[name] is None for name in ESTIMATES)
    wait_until(lambda: "input: stalled" in station.log)

    send(sender, data[len(data) // 2 :])
    station.receive(bytes_for(len(capture.sent)))
    assert count_errors(capture.sent, unpack(station.stop())) <= 2  # the bits at the pause


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_publishes_what_is_held(station, capture, stop):
    station.start(capture)
    station.open_sender().send(capture.path.read_bytes())
    station.wait_for_capture(capture.samples, capture.sent)
    station.process.send_signal(stop)
    station.process.wait(PATIENCE_S)

    assert count_errors(capture.sent, unpack(station.stop())) == 0
    assert f"stopped: {capture.samples} samples in, 0 dropped" in station.log


def test_a_backlog_too_long_to_finish_is_counted_as_dropped(tmp_path, station):
    capture = generate(tmp_path, 1000, "ci8", sample_rate=3e6, bit_rate=1e6)
    slowest = ("detector.window=11", "detector.simd=plain", "input.buffer_ms=20000")
    station.start(capture, *slowest)
    station.open_sender().send(np.random.default_rng(1).bytes(60_000_000))
    station.wait_for_samples(30_000_000)
    bits = 8 * len(station.stop())

    totals = station.log.rpartition("stopped: ")[2].split()
    samples, dropped = int(totals[0]), int(totals[3])
    assert samples == 30_000_000 and dropped > 0
    assert bits == pytest.approx((samples - dropped) / 3, rel=0.02, abs=EDGE_BITS)


def test_input_goes_on_after_an_oversize_message(station, capture):
    station.start(capture)
    sender = station.open_sender()
    sender.send(bytes((64 << 20) + 1))
    while sender.recv() != b"\x01":  # until it subscribes anew
        pass
    send(sender, capture.path.read_bytes())
    counted = station.wait_for_capture(capture.samples, capture.sent)["input"]

    assert (counted["samples"], counted["disconnects"]) == (capture.samples, 1)
    assert count_errors(capture.sent, unpack(station.stop())) == 0
    assert "64 MiB" in station.log


@pytest.mark.parametrize("stray_bytes", [1, 2])
@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_a_sender_that_dies_within_a_sample_does_not_spoil_the_next(
    station, capture, transport, stray_bytes
):
    if transport == "tcp":
        station.use_tcp()
    station.start(capture, "input.socket=pull", "input.bind=true", "output.format=unpacked")
    for data, samples in (
        (bytes(4 + stray_bytes), 1),
        (capture.path.read_bytes(), capture.samples),
    ):
        with station.sockets.open(zmq.PUSH) as sender:
            sender.connect(station.endpoints["input"])
            send(sender, data)
            station.wait_for_samples(samples)
    station.wait_for_capture(capture.samples, capture.sent)

    assert count_errors(capture.sent, np.frombuffer(station.stop(), np.uint8)) == 0


def test_a_silent_sender_is_probed(station, capture):
    station.use_tcp()
    station.start(capture)
    station.open_sender()
    port = int(station.endpoints["input"].rpartition(":")[2])

    def timers():
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        return [row[5][:2] for row in rows if row[2].endswith(f":{port:04X}")]

    wait_until(lambda: "02" in timers())  # the kernel's keepalive timer


def test_a_second_daemon_does_not_take_the_first_ones_paths(station, capture):
    station.start(capture)
    assert "is using it" in run("pcmfmd", *station.arguments(capture), status=1).stderr
    assert station.status()["input"]["state"] == "waiting"
    station.process.kill()  # which leaves its paths behind
    station.process.wait()
    station.start(capture)
    station.stop()


def test_any_other_request_gets_an_error(station, capture):
    station.start(capture)
    for frames in ([b""], [b"stop"], [b"status\0"], [b"\xff\xfe" * 499], [b"status", b"status"]):
        assert list(station.ask(*frames)) == ["error"]
    assert station.status()["channels"][0]["bits"] == 0
    assert station.stop() == b""


def test_a_port_in_use_fails_before_readiness(station, capture):
    station.use_tcp()
    station.sockets.open(zmq.PUB).bind(station.endpoints["status"])
    log = run("pcmfmd", *station.arguments(capture), status=1).stderr
    assert f"cannot bind to {station.endpoints['status']}" in log
    assert "ready:" not in log


def test_binding_does_not_delete_a_file(station, capture):
    path = station.endpoints["output"].removeprefix("ipc://")
    with open(path, "w") as file:
        file.write("flight data")
    assert "in the way" in run("pcmfmd", *station.arguments(capture), status=1).stderr
    assert os.path.getsize(path) == len("flight data")


def test_without_the_gpu_auto_says_why_and_cuda_fails(station, capture):
    absent = "detector.device=200"
    failed = run("pcmfmd", *station.arguments(capture, absent, "detector.backend=cuda"), status=1)
    reason = failed.stderr.partition("detector.backend is cuda, but ")[2].strip()
    station.start(capture, absent, "detector.backend=auto")
    assert station.status()["backend"] == "cpu"
    assert reason and f"because {reason}" in station.log
    station.stop()
