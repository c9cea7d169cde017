"""SIGHUP: what changes, and what must not."""

import json
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import zmq
from common import count_errors, run, unpack
from reloading import Rig
from rig import generate
from tags import header as tag_header
from telemetry import START, START_NS, read_time_ns

pytestmark = pytest.mark.threaded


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


@pytest.mark.emulated
def test_a_channel_that_ends_beside_another_puts_out_what_it_held(tmp_path, rig, station, backend):
    ending = rig.channel("b", "", f'{{ file = "{tmp_path}/b.bits"; }}')
    rig.start(rig.channel("a"), ending, backend=backend, settings=["resampler.kind=fused"])
    station.config.write_text(rig.text(rig.channel("a")))
    rig.send(0.5)
    station.wait_for_samples(100_000)
    station.process.send_signal(signal.SIGHUP)  # before a pause can flush them
    station.wait_for_log("reloaded")
    assert count_errors(rig.capture.sent[:10_000], unpack((tmp_path / "b.bits").read_bytes())) == 0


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


def test_the_last_line_counts_the_bits_of_channels_that_were_replaced(rig, station, capture):
    rig.start(rig.channel("a"), rig.channel("b"))
    rig.send_and_wait(0.5)
    station.reload(rig.text(rig.channel("b"), rig.channel("a", "pcm = { invert = true; };")))
    rig.send_and_wait(1)
    station.wait_for_status(
        lambda status: status["channels"][1]["bits"] > len(capture.sent) / 2 - 4
    )
    station.stop()
    bits = int(station.log.rpartition("dropped; ")[2].split()[0])
    assert bits == pytest.approx(2 * len(capture.sent), abs=4)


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


@pytest.mark.parametrize(
    "change", ['framing = "raw"; sample_rate = 1e6;', "sample_rate = 1.001e6;"]
)
def test_what_a_sender_has_queued_outlasts_a_reload(rig, station, capture, change):
    rig.start(rig.channel("a"), settings=["input.buffer_ms=5"], subscribes=False)
    rig.sender.send(bytes(4))
    station.wait_for_samples(1)
    station.process.send_signal(signal.SIGSTOP)
    for _ in range(500):
        rig.sender.send(rig.data[:16_000])
    station.config.write_text(rig.text(rig.channel("a")).replace("sample_rate = 1e6;", change))
    station.process.send_signal(signal.SIGHUP)
    station.process.send_signal(signal.SIGCONT)
    status = station.wait_for_samples(2_000_001)
    assert status["reloads"]["applied"] == 1
    assert (status["input"]["dropped_samples"], status["input"]["restarts"]) == (0, 0)


def test_what_is_missed_while_the_input_moves_is_counted(rig, station):
    rig.start(rig.channel("a"), subscribes=False)
    rig.sender.send(tag_header(0) + bytes(4000))
    station.wait_for_samples(1000)
    station.endpoints["input"] = rig.second
    station.reload(rig.text(rig.channel("a")))
    station.open_sender("pull").send(tag_header(5000) + bytes(4000))
    assert station.wait_for_samples(2000)["input"]["lost_in_transit_samples"] == 4000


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
