"""SIGHUP, and a GPU that fails: what changes, and what must not."""

import contextlib
import json
import os
import resource
import shutil
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import zmq
from common import BIN, PATIENCE_S, count_errors, run, unpack
from rig import generate, wait_until
from station import HELD_BITS, receive_rest
from telemetry import START, START_NS, read_time_ns

pytestmark = pytest.mark.threaded
HEAD = """
input = {{ endpoint = "{input}"; socket = "pull"; format = "ci16"; sample_rate = 1e6; }};
signal = {{ bit_rate = 1e5; }};
status = {{ endpoint = "{status}"; }};
"""


class FromFile:
    """Stands for a capture whose settings are all in the file, where a reload can change them."""

    settings = ()


class Rig:
    def __init__(self, station, capture):
        self.station, self.capture = station, capture
        self.data, self.sent_bytes, self.sender = capture.path.read_bytes(), 0, None
        self.second = station.sockets.endpoint("second")
        station.head = HEAD

    def channel(self, name, more="", *outputs):
        endpoint = self.station.endpoints["output"] if name == "a" else self.second
        listed = ", ".join(outputs or [f'{{ endpoint = "{endpoint}"; }}'])
        return f'{{ name = "{name}"; {more} output = ({listed}); }}'

    def text(self, *channels):
        return HEAD.format(**self.station.endpoints) + f"channels = ({', '.join(channels)});"

    def start(self, *channels, backend="cpu", settings=(), subscribes=True, **options):
        self.station.channels = f"channels = ({', '.join(channels)});"
        start = self.station.start if subscribes else self.station.launch
        start(FromFile, f"detector.backend={backend}", *settings, **options)
        self.sender = self.station.open_sender("pull")

    def send(self, share):
        """Up to that share of the capture, cut within a sample."""
        end = min(int(share * len(self.data)) + 1, len(self.data))
        self.sender.send(self.data[self.sent_bytes : end])
        self.sent_bytes = end

    def send_and_wait(self, share):
        self.send(share)
        return self.station.wait_for_status(
            lambda status: (
                max(channel["bits"] for channel in status["channels"])
                >= share * len(self.capture.sent) - 2
            )
        )


@pytest.fixture
def rig(station, capture):
    return Rig(station, capture)


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
@pytest.mark.emulated
def test_a_channel_that_did_not_change_loses_no_bit(rig, station, capture, backend, resampler):
    same = rig.channel("a")
    rig.start(rig.channel("b"), same, backend=backend, settings=[f"resampler.kind={resampler}"])
    changes = [
        [same, rig.channel("b", "pcm = { invert = true; };")],
        [same],
        [rig.channel("c", "detector = { window = 3; };"), same],
        [same, "nonsense"],
        [rig.channel("c", "detector = { window = 3; };"), same],
    ]
    for number, channels in enumerate(changes, 1):
        rig.send(number / 6)
        status = station.reload(rig.text(*channels).replace("1e6;", f"1e6; buffer_ms = {number};"))
    status = rig.send_and_wait(1)

    assert [channel["name"] for channel in status["channels"]] == ["c", "a"]
    assert status["reloads"] == {"applied": 4, "refused": 1, "last_error": None}
    assert (status["input"]["samples"], status["input"]["dropped_samples"]) == (capture.samples, 0)
    assert status["channels"][1]["lock_losses"] == 0 and status["channels"][0]["locked_bits"] > 0
    received = unpack(station.stop())
    assert len(received) == len(capture.sent)
    assert count_errors(capture.sent, received) <= 2 * len(
        changes
    )  # if it paused on a slow machine
    assert station.log.count("a: locked") == 1


def test_a_changed_channel_keeps_its_subscribers_and_its_place_in_the_input(rig, station, capture):
    output = (
        f'{{ endpoint = "{station.endpoints["output"]}"; format = "unpacked"; header = true; }}'
    )
    rig.start(rig.channel("a", "", output))
    rig.send_and_wait(0.5)
    station.reload(rig.text(rig.channel("a", "pcm = { invert = true; };", output)))
    rig.send(1)
    station.wait_for_bits(len(capture.sent) // 2 - 2)

    sequence = 0
    while station.subscriber.poll(200):
        text, body = station.subscriber.recv_multipart()
        header, bits = json.loads(text), np.frombuffer(body, np.uint8)
        first = round(header["first_sample"] / 10)
        is_new = first >= len(capture.sent) // 2
        assert header["sequence"] == sequence
        assert header["first_bit"] == first - is_new * len(capture.sent) // 2
        assert np.count_nonzero(bits ^ is_new != capture.sent[first : first + len(bits)]) <= 2
        sequence += 1
    assert is_new


def test_an_output_comes_and_goes_without_a_break_in_the_others(tmp_path, rig, station, capture):
    staying = f'{{ endpoint = "{station.endpoints["output"]}"; }}'
    whole = f'{{ file = "{tmp_path}/whole.bits"; }}'
    part = f'{{ file = "{tmp_path}/part.bits"; format = "unpacked"; }}'
    rig.start(rig.channel("a", "", staying, whole))
    for share, outputs in ((0.3, [part, whole, staying]), (0.7, [staying, whole])):
        rig.send_and_wait(share)
        station.reload(rig.text(rig.channel("a", "", *outputs)))
    rig.send_and_wait(1)
    received = station.stop()

    assert count_errors(capture.sent, unpack(received)) <= 4
    assert (tmp_path / "whole.bits").read_bytes() == received
    assert np.array_equal(
        np.fromfile(tmp_path / "part.bits", np.uint8), unpack(received)[6000:14000]
    )


def test_a_refused_configuration_changes_nothing(rig, station, capture):
    taken = station.sockets.endpoint("taken")
    station.sockets.open(zmq.PUB).bind(taken)
    rig.start(rig.channel("a"))
    changed = rig.channel("a", "pcm = { invert = true; };")
    no_gpu = rig.channel("b", 'detector = { backend = "cuda"; device = 200; };')
    refusals = {
        "station.conf:5: channels.a.pcm.inverse": rig.text(changed.replace("invert", "inverse")),
        "another program": rig.text(changed, rig.channel("b", "", f'{{ endpoint = "{taken}"; }}')),
        "is cuda, but": rig.text(changed, no_gpu),
        "is missing": "",
    }
    for number, (cause, text) in enumerate(refusals.items(), 1):
        rig.send(number / 5)
        reloads = station.reload(text)["reloads"]
        assert (reloads["applied"], reloads["refused"]) == (0, number)
        assert cause in reloads["last_error"] and cause in station.log
    rig.send_and_wait(1)
    assert count_errors(capture.sent, unpack(station.stop())) <= 2 * len(refusals)


def test_the_input_and_every_socket_can_change(tmp_path, rig, station):
    rig.start(rig.channel("a"))
    before = rig.send_and_wait(0.5)["input"]["samples"]
    other = generate(tmp_path, format="cf32", sample_rate=5e5)
    endpoints = station.endpoints
    endpoints |= {"input": rig.second, "output": endpoints["status"], "status": endpoints["output"]}
    station.subscriber.close()
    station.config.write_text(
        rig.text(rig.channel("a")).replace("ci16", "cf32").replace("1e6", "5e5")
    )
    station.process.send_signal(signal.SIGHUP)
    station.wait_for_log("reloaded: cf32 at 500000 Hz")
    station.subscriber = station.subscribe(endpoints["output"])

    assert station.send_all(other)["input"]["samples"] == before + other.samples
    assert count_errors(other.sent, unpack(station.stop())) == 0


def test_a_stop_during_a_reload_accounts_for_the_backlog(rig, station):
    slowest = 'signal = { bit_rate = 4e5; }; detector = { window = 11; simd = "plain"; };'
    rig.start(rig.channel("a", slowest), settings=["input.buffer_ms=15000"])
    rig.sender.send(np.random.default_rng(1).bytes(60_000_000))
    station.wait_for_samples(15_000_000)
    station.config.write_text(rig.text(rig.channel("a", slowest), rig.channel("b")))
    station.process.send_signal(signal.SIGHUP)
    station.wait_for_log("b: 100000 bit/s")
    assert station.status()["reloads"]["applied"] == 0
    bits = 8 * len(station.stop())

    totals = station.log.rpartition("stopped: ")[2].split()
    samples, dropped = int(totals[0]), int(totals[3])
    assert samples == 15_000_000 and dropped > 0
    assert bits == pytest.approx((samples - dropped) / 2.5, rel=0.02, abs=16)


def test_a_new_rate_does_not_set_a_configured_time_back(rig, station):
    output = f'{{ endpoint = "{station.endpoints["output"]}"; header = true; }}'
    rig.start(rig.channel("a", "", output), settings=[f"input.start_time={START}"])
    rig.send_and_wait(1)
    station.reload(rig.text(rig.channel("a", "", output)).replace("1e6", "2e6"))
    rig.sender.send(bytes(400_000))
    while (header := json.loads(station.subscriber.recv_multipart()[0]))["first_sample"] < 200_100:
        pass
    since_ns = 200_000 * 1000 + (header["first_sample"] - 200_000) * 500
    assert read_time_ns(header["time"]) == START_NS + since_ns


@pytest.mark.heavy
def test_the_most_outputs_can_all_move_under_the_usual_limit_on_descriptors(rig, station):
    def limit_descriptors():
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, hard), hard))

    def channels(prefix):
        outputs = [f'{{ endpoint = "{rig.second}{prefix}{number}"; }}' for number in range(512)]
        return [rig.channel(f"c{at}", "", *outputs[8 * at : 8 * at + 8]) for at in range(64)]

    rig.start(*channels("a"), subscribes=False, preexec_fn=limit_descriptors)
    assert station.reload(rig.text(*channels("b")))["reloads"]["last_error"] is None


def test_a_socket_that_cannot_have_its_place_back_fails_alone(rig, station, capture):
    folder = Path(station.sockets.folder) / "gone"
    folder.mkdir()
    run("pcmfm", "keygen", station.folder / "k")
    keys = f'secret_key = "{station.folder}/k.key_secret"; peer_keys = "{station.folder}/k.key";'

    def channels(more):
        return rig.channel("a"), rig.channel(
            "b", "", f'{{ endpoint = "ipc://{folder}/b"; {more} }}'
        )

    rig.start(*channels(""))
    shutil.rmtree(folder)
    assert "cannot bind" in station.reload(rig.text(*channels(keys)))["reloads"]["last_error"]
    rig.send_and_wait(1)
    station.wait_for_status(lambda status: status["channels"][1]["outputs"][0]["failing"])
    folder.mkdir()
    assert station.reload(rig.text(*channels(keys)))["reloads"]["last_error"] is None
    assert count_errors(capture.sent, unpack(station.stop())) == 0


def test_systemd_hears_of_a_reload(rig, station):
    path = f"{station.sockets.folder}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(path)
        supervisor.settimeout(PATIENCE_S)
        rig.start(rig.channel("a"), env={**os.environ, "NOTIFY_SOCKET": path})
        station.reload("")
        assert [supervisor.recv(99) for _ in range(3)] == [b"READY=1", b"RELOADING=1", b"READY=1"]


@pytest.fixture
def gpu_fault(tmp_path, backend):
    """An environment for a program, and the file whose making then breaks its GPU."""
    trigger = tmp_path / "fault"
    preload = {"LD_PRELOAD": str(BIN / "gpu-fault.so")} if (BIN / "gpu-fault.so").exists() else {}
    return {**os.environ, **preload, "PCMFM_GPU_FAULT": str(trigger)}, trigger


def send_until(rig, condition):
    """In small steps, since a GPU fails only when it is given work."""

    def step():
        rig.send(min(rig.sent_bytes / len(rig.data) + 0.002, 0.7))
        return condition()

    return wait_until(step)


@pytest.mark.emulated
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_the_cpu_takes_over_from_a_gpu_and_keeps_the_bit_count(
    tmp_path, station, gpu_fault, resampler
):
    capture = generate(tmp_path, 30_000, clock_ppm=3000)
    rig, (environment, trigger) = Rig(station, capture), gpu_fault
    channels = [rig.channel("a"), rig.channel("b")]
    rig.start(*channels, backend="auto", settings=[f"resampler.kind={resampler}"], env=environment)
    second = station.subscribe(rig.second)
    rig.send(0.3)
    assert station.wait_for_bits(0.3 * 30_000 - HELD_BITS)["backend"] == "cuda"
    trigger.touch()
    send_until(rig, lambda: station.status()["backend"] == "cpu")
    station.reload(rig.text(*reversed(channels)))
    status = rig.send_and_wait(1)

    for channel, packed in zip(
        status["channels"], (station.stop(), receive_rest(second))[::-1], strict=True
    ):
        assert "CUDA failed" in channel["fallback"]["cause"]
        lost_bits = channel["fallback"]["lost_samples"] / 10
        assert lost_bits < 2 * HELD_BITS
        assert count_errors(capture.sent, unpack(packed)) <= 0.6 * lost_bits + 20
        assert f"{channel['name']}: CUDA failed while" in station.log


@pytest.mark.emulated
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_a_gpu_that_is_insisted_on_and_fails_ends_the_daemon(rig, station, gpu_fault):
    environment, trigger = gpu_fault
    rig.start(rig.channel("a"), backend="cuda", env=environment)
    rig.sender.sndtimeo = 100
    rig.send_and_wait(0.3)
    trigger.touch()
    with contextlib.suppress(zmq.Again):
        send_until(rig, lambda: station.process.poll() is not None)
    assert station.process.wait(PATIENCE_S) == 1
    assert "CUDA failed while" in station.log and "stopped: " in station.log
