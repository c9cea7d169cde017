"""`pcmfm gen`, `replay` and `status`."""

import json
import subprocess
import time
import wave

import numpy as np
import pytest
import zmq
from common import PATIENCE_S, as_flags, command, count_errors, free_tcp_endpoints, run, unpack
from rig import feed, generate, wait_until_readable
from tags import double, header, tag
from test_sigmf import write_pair

RAW = as_flags(format="ci16", sample_rate="1M")


def listen(sockets, endpoint, kind="pub"):
    receiver = sockets.open(zmq.SUB if kind == "pub" else zmq.PULL)
    if kind == "pub":
        receiver.subscribe(b"")
    receiver.connect(endpoint)
    return receiver


def receive(receiver, length):
    data = bytearray()
    while len(data) < length:
        data += receiver.recv()
    return data


def test_gen_repeats_for_a_seed_and_differs_for_another():
    def signal(seed):
        return run("pcmfm", "gen", "-o", "-", "--seconds=0.001", "--ebn0=9", "--seed", seed).stdout

    assert len(signal(5)) == 56_000 * 4
    assert signal(5) == signal(5) != signal(6)


def test_gen_sends_a_one_as_the_higher_frequency(tmp_path):
    link = {"data": "pn9", "premod": "none", "mod_index": 0.5, "frequency_offset": 30e3}
    capture = generate(tmp_path, 64, "cf32", ebn0="none", level=-6, **link)
    samples = np.fromfile(capture.path, "<c8")
    mid_bit_hz = np.angle(samples[5::10] / samples[4::10]) / (2 * np.pi) * 1e6
    assert np.packbits(capture.sent).tobytes().hex() == "ff83df1732094ed1"
    assert mid_bit_hz == pytest.approx(np.where(capture.sent, 55e3, 5e3), abs=1000)
    assert abs(samples) == pytest.approx(10 ** (-6 / 20), rel=0.01)


def test_gen_fails_on_a_full_disk():
    assert "No space" in run("pcmfm", "gen", "-o", "/dev/full", "--bits=1k", status=1).stderr


@pytest.mark.parametrize("kind", ["pub", "push"])
def test_gen_waits_for_a_receiver_and_loses_neither_end(sockets, spawn, capture, kind):
    [endpoint] = free_tcp_endpoints(1)
    flags = as_flags(endpoint=endpoint, socket=kind, bits=len(capture.sent), ebn0=16)
    gen = spawn(command("pcmfm", "gen", *capture.flags, *flags), stderr=subprocess.PIPE)
    wait_until_readable(gen.stderr)
    assert b"waiting for a receiver" in gen.stderr.readline()

    began = time.monotonic()
    expected = capture.path.read_bytes()
    assert receive(listen(sockets, endpoint, kind), len(expected)) == expected
    assert time.monotonic() - began >= capture.samples / capture.sample_rate
    assert gen.wait(PATIENCE_S) == 0


def test_replay_bridges_a_pipe_to_a_socket_that_binds(sockets, capture):
    receiver = sockets.open(zmq.PULL)
    receiver.bind(endpoint := sockets.endpoint("radio"))
    data = capture.path.read_bytes()
    flags = ["--endpoint", endpoint, "--socket=push", "--connect", "--unpaced"]
    done = run("pcmfm", "replay", "-", *RAW, *flags, input=data + b"x")
    assert receive(receiver, len(data)) == data
    assert "partial sample" in done.stderr


@pytest.mark.parametrize("is_wav", [False, True])
def test_replay_loops_until_stopped(tmp_path, sockets, spawn, is_wav):
    data = np.random.default_rng(1).bytes(40_004)
    path = tmp_path / "lap"
    if is_wav:
        with wave.open(str(path), "wb") as file:
            file.setparams((2, 2, 1_000_000, 0, "NONE", ""))
            file.writeframes(data)
    else:
        path.write_bytes(data + b"x")
    endpoint = sockets.endpoint("radio")
    flags = ["--endpoint", endpoint, "--loop", *([] if is_wav else RAW)]
    replay = spawn(command("pcmfm", "replay", path, *flags))
    assert receive(listen(sockets, endpoint), 3 * len(data)).startswith(3 * data)
    replay.terminate()
    assert replay.wait(PATIENCE_S) == 0


def test_replay_loops_a_part(tmp_path, sockets, spawn):
    data = np.random.default_rng(1).bytes(80_000)
    (tmp_path / "a_1Msps.cs16").write_bytes(data)
    endpoint = sockets.endpoint("radio")
    flags = ["--endpoint", endpoint, "--loop", "--start=0.002", "--duration=0.011"]
    spawn(command("pcmfm", "replay", tmp_path / "a_1Msps.cs16", *flags))
    laps = 3 * data[8000:52_000]
    assert receive(listen(sockets, endpoint), len(laps)).startswith(laps)


def test_replay_converts_what_is_in_no_format_of_the_daemons(tmp_path, sockets):
    parts = np.arange(-2000, 2000)
    captures = [{"sample_start": 0, "frequency": 1e9}, {"sample_start": 500, "frequency": 1e9}]
    path = write_pair(tmp_path, parts.astype(">i2").tobytes(), captures, datatype="ci16_be")
    receiver = sockets.open(zmq.PULL)
    receiver.bind(endpoint := sockets.endpoint("radio"))
    done = run("pcmfm", "replay", path, "--endpoint", endpoint, "--socket=push", "--connect")
    assert receive(receiver, 4 * len(parts)) == (parts / 32768).astype("<f4").tobytes()
    assert "as cf32" in done.stderr


def test_replay_tells_of_losses_and_retunings_in_every_lap(tmp_path, sockets, spawn):
    data = np.random.default_rng(1).bytes(4000)
    captures = [
        {"sample_start": 0, "frequency": 1e9},
        {"sample_start": 500, "global_index": 100_500},
        {"sample_start": 700, "frequency": 2e9},
    ]
    endpoint = sockets.endpoint("radio")
    path = write_pair(tmp_path, data, captures)
    spawn(command("pcmfm", "replay", path, "--endpoint", endpoint, "--loop"))
    began = time.monotonic()
    receiver = listen(sockets, endpoint)
    for item, first, end, center_hz in [
        (0, 0, 1, 1e9),
        (1, 1, 500, 1e9),
        (100_500, 500, 700, 1e9),
        (100_700, 700, 1000, 2e9),
        (101_000, 0, 500, 1e9),
        (201_500, 500, 700, 1e9),
    ]:
        tags = [tag(item, "rx_freq", double(center_hz))]
        assert receiver.recv() == header(item, tags) + data[4 * first : 4 * end]
    assert time.monotonic() - began >= 0.2


@pytest.mark.parametrize(
    ("format", "datatype", "lost"), [("ci16", "ci16_le", 1000), ("cu8", "cu8", 2 * 3600 * 10**6)]
)
def test_the_daemon_counts_a_replayed_loss(tmp_path, station, format, datatype, lost):
    capture = generate(tmp_path, format=format)
    captures = [{"sample_start": 0}, {"sample_start": 1000, "global_index": 1000 + lost}]
    path = write_pair(tmp_path, capture.path.read_bytes(), captures, datatype=datatype)
    station.start(capture)
    run("pcmfm", "replay", path, "--endpoint", station.endpoints["input"], "--unpaced")
    counted = station.wait_for_samples(capture.samples)["input"]
    assert (counted["samples"], counted["lost_in_transit_samples"]) == (capture.samples, lost)
    assert counted["restarts"] == 0


def test_replay_holds_back_no_whole_sample_of_a_slow_pipe(sockets, spawn):
    endpoint = sockets.endpoint("radio")
    words = command("pcmfm", "replay", "-", *RAW, "--endpoint", endpoint)
    replay = spawn(words, stdin=subprocess.PIPE)
    receiver = listen(sockets, endpoint)
    data = np.random.default_rng(1).bytes(408)
    feed(replay.stdin, data[:401])
    assert receive(receiver, 400) == data[:400]
    feed(replay.stdin, data[401:])
    assert receive(receiver, 8) == data[400:]


def test_replay_cannot_loop_a_pipe(sockets):
    flags = ["--endpoint", sockets.endpoint("radio"), "--loop"]
    done = run("pcmfm", "replay", "-", *RAW, *flags, input=bytes(40), status=2)
    assert "--loop needs a file" in done.stderr


@pytest.mark.threaded
def test_replay_into_the_daemon_and_status_out_of_it(station, capture):
    station.use_tcp()
    station.start(capture)
    run("pcmfm", "replay", capture.path, *RAW, "--endpoint", station.endpoints["input"])
    station.wait_for_capture(capture.samples, capture.sent)
    ask = ["pcmfm", "status", station.endpoints["status"], f"--timeout={PATIENCE_S}"]

    assert json.loads(run(*ask, "--json").stdout)["input"]["samples"] == capture.samples
    rows = [line.split() for line in run(*ask).stdout.decode().splitlines()]
    assert ["samples", str(capture.samples)] in rows and ["back", "end", "cpu"] in rows
    assert count_errors(capture.sent, unpack(station.stop())) == 0


def test_status_says_when_nobody_answers(sockets):
    endpoint = sockets.endpoint("nobody")
    done = run("pcmfm", "status", endpoint, "--timeout=0.1", status=1)
    assert f"no answer from {endpoint} within 0.1 s" in done.stderr


def test_status_says_when_something_else_answers(sockets, spawn):
    stranger = sockets.open(zmq.REP)
    stranger.bind(endpoint := sockets.endpoint("stranger"))
    words = command("pcmfm", "status", endpoint, f"--timeout={PATIENCE_S}")
    status = spawn(words, stderr=subprocess.PIPE)
    assert stranger.recv() == b"status"
    stranger.send(b"hello")
    assert status.wait(PATIENCE_S) == 1
    assert b"not a pcmfmd's status" in status.stderr.read()
