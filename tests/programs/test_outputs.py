"""pcmfmd's outputs: several at once, headers, UDP, recordings, and each one's faults."""

import json
import os
import resource
import time

import pytest
from common import PATIENCE_S, count_errors, run, unpack
from rig import demodulate, generate
from station import output, receive_rest
from telemetry import (
    FRAME_KEYS,
    PCM,
    START,
    START_NS,
    TMATS,
    pcm_bytes,
    read_ch10,
    read_ch10_file,
    read_lines,
    read_time_ns,
)

pytestmark = pytest.mark.threaded


def outputs_of(status):
    return status["channels"][0]["outputs"]


def wait_for_output(station, position, condition):
    status = station.wait_for_status(lambda status: condition(outputs_of(status)[position]))
    return outputs_of(status)[position]


def test_each_of_a_list_gets_its_own_format(tmp_path, station, listener, backend):
    capture = generate(tmp_path, 20_480, sync_pattern="FE6B2840", frame_bits=512, code="biphase-l")
    keys = [*FRAME_KEYS, f"input.start_time={START}", f"detector.backend={backend}"]
    keys += ["pcm.code=biphase-l"]
    status = station.play(
        capture,
        *keys,
        *output(1, endpoint=listener.endpoint, format="frames"),
        *output(2, file=tmp_path / "{channel}-{utc}.jsonl", format="frames-json"),
        *output(3, file=tmp_path / "quality", format="dqe"),
    )
    shown = run("pcmfm", "status", station.endpoints["status"]).stdout.decode()
    assert count_errors(capture.sent, unpack(station.stop())) == 0

    assert status["channels"][0]["frame_sync"]["frames"] == 40
    assert "frame sync\n" in shown and shown.count("\noutput\n") == 4 and "tester" not in shown
    assert "main: frames found" in station.log
    datagrams = listener.receive_rest()
    assert len(datagrams) == 40 and (unpack(b"".join(datagrams)) == capture.sent).all()
    for name, format in (("main-20240229T235959Z.jsonl", "frames-json"), ("quality", "dqe")):
        assert (tmp_path / name).read_bytes() == demodulate(
            capture, *keys, f"output.format={format}"
        )[0]


def test_the_bert_shows_in_status(tmp_path, station):
    capture = generate(tmp_path, 50_000, ebn0=5, data="pn23", code="rnrz-l")
    bert = station.play(capture, "pcm.code=rnrz-l", "pcm.bert=pn23")["channels"][0]["bert"]
    assert bert["bits"] > 49_000 and 0.005 < bert["ber"] < 0.03
    stalled = station.wait_for_status(lambda status: status["input"]["state"] == "stalled")
    assert stalled["channels"][0]["bert"] == {**bert, "locked": False, "recent_ber": None}
    assert "overall rate" in run("pcmfm", "status", station.endpoints["status"]).stdout.decode()


def receive_with_header(subscriber):
    header, body = subscriber.recv_multipart()
    return json.loads(header), body


def receive_sequence(subscriber):
    return receive_with_header(subscriber)[0]["sequence"]


@pytest.mark.parametrize("source", ["start_time", "host"])
def test_a_header_places_and_dates_each_message(station, capture, source):
    keys = [f"input.start_time={START}"] if source == "start_time" else []
    before_ns = time.time_ns() - 200_000_000  # the capture comes at once, and is that long
    station.play(capture, "output.header=true", *keys)
    earliest_ns, latest_ns = (START_NS, START_NS) if keys else (before_ns, time.time_ns())

    sequence, bits, origins_ns = 0, 0, set()
    while bits < len(capture.sent) - 8:
        header, body = receive_with_header(station.subscriber)
        assert (header["channel"], header["time_source"]) == ("main", source)
        assert (header["sequence"], header["first_bit"]) == (sequence, bits)
        assert header["first_sample"] == pytest.approx(10 * bits, abs=2)
        assert header["locked"] and header["ebn0_db"] == pytest.approx(16, abs=2)
        origins_ns.add(read_time_ns(header["time"]) - 1000 * header["first_sample"])
        sequence, bits = sequence + 1, bits + 8 * len(body)
    assert sequence > 2
    assert len(origins_ns) == 1 and earliest_ns <= min(origins_ns) <= latest_ns


def test_time_jumps_across_a_long_loss_and_frames_resume(tmp_path, station):
    capture = generate(tmp_path, 409_600, sample_rate=3e5, sync_pattern="FE6B2840", frame_bits=512)
    data = capture.path.read_bytes()
    station.start(capture, *FRAME_KEYS, "output.format=frames-json", "input.buffer_ms=100")
    sender = station.open_sender()
    sender.send(data[:-120_000])  # forty buffers' worth at once
    station.wait_for_status(lambda status: status["input"]["state"] == "stalled")
    sender.send(data[-120_000:])
    dropped = station.wait_for_samples(capture.samples)["input"]["dropped_samples"]
    lines = read_lines(station.stop())

    assert dropped > 400_000 and lines[-1]["first_sample"] > capture.samples - 4000
    for line in lines:
        frame, off_samples = divmod(line["first_sample"] + 1, 3 * 512)
        assert off_samples <= 2
        assert (unpack(bytes.fromhex(line["data"]))[:32] == capture.sent[512 * frame :][:32]).all()


def test_chapter_10_over_udp_repeats_its_setup_for_late_listeners(tmp_path, station, listener):
    capture = generate(tmp_path, 200_000, sample_rate=3e5)
    keys = output(1, endpoint=listener.endpoint, format="ch10")
    station.play(capture, f"input.start_time={START}", *keys)
    packed = station.stop()
    datagrams = listener.receive_rest()
    for sequence, datagram in enumerate(datagrams):
        assert (
            int.from_bytes(datagram[:4], "little") == 256 * sequence + 1 and len(datagram) <= 1452
        )
    packets = read_ch10(b"".join(datagram[4:] for datagram in datagrams))
    assert [packet.kind for packet in packets].count(TMATS) == 3
    assert pcm_bytes(packets) == packed


def test_rolled_files_are_each_complete_and_together_the_whole(tmp_path, station):
    capture = generate(tmp_path, 400_000, sample_rate=3e5)
    station.play(
        capture,
        f"input.start_time={START}",
        *output(1, file=tmp_path / "{utc}.ch10", format="ch10", rollover_s=2),
        *output(2, file=tmp_path / "plain.bits", rollover_s=3),
    )
    packed = station.stop()
    paths = sorted(tmp_path.glob("*.ch10"))
    assert [path.stem for path in paths] == [
        "20240229T235959Z",
        "20240301T000000Z",
        "20240301T000002Z",
    ]
    assert b"".join(pcm_bytes(read_ch10_file(path.read_bytes())) for path in paths) == packed
    names = ["plain.bits", "plain-001.bits", "plain-002.bits"]
    assert b"".join((tmp_path / name).read_bytes() for name in names) == packed


def test_a_kill_leaves_a_whole_file_and_a_restart_begins_another(tmp_path, station, capture):
    path = tmp_path / "flight.ch10"
    keys = [f"input.start_time={START}", *output(1, file=path, format="ch10")]
    whole, _ = demodulate(capture, keys[0], "output.format=ch10")
    station.play(capture, *keys)
    assert wait_for_output(station, 1, lambda shown: shown["bytes"] >= len(whole))["file"] == str(
        path
    )
    station.process.kill()
    station.process.wait(PATIENCE_S)
    first = path.read_bytes()
    assert pcm_bytes(read_ch10_file(first)).startswith(receive_rest(station.subscriber)[:-4])

    station.endpoints["input"] = station.sockets.endpoint("second input")
    station.play(capture, *keys)
    packed = station.stop()
    assert path.read_bytes() == first
    assert pcm_bytes(read_ch10_file((tmp_path / "flight-001.ch10").read_bytes())) == packed


def test_a_missing_folder_shows_at_once_and_is_used_once_it_is_there(tmp_path, station, capture):
    folder = tmp_path / os.fsdecode(b'odd "\xff\n')
    station.start(capture, "input.socket=pull", *output(1, file=folder / "a.ch10", format="ch10"))
    shown = wait_for_output(station, 1, lambda shown: shown["failing"])
    assert shown["last_error"] == "No such file or directory" and shown["dropped_bytes"] == 0
    assert shown["destination"].endswith('odd "?\n/a.ch10')

    sender = station.open_sender("pull")
    sender.send(capture.path.read_bytes())
    wait_for_output(station, 1, lambda shown: shown["dropped_bytes"] > 0)
    folder.mkdir()

    def send_until_recorded(shown):
        sender.send(capture.path.read_bytes())
        return shown["bytes"] > 0

    assert wait_for_output(station, 1, send_until_recorded)["faults"] == 1
    station.stop()
    assert read_ch10_file((folder / "a.ch10").read_bytes())[-1].kind == PCM
    assert station.log.count("output 1 is failing: No such file") == 1


def test_a_file_that_is_deleted_is_followed_by_another(tmp_path, station, capture):
    station.start(capture, "input.socket=pull", *output(1, file=tmp_path / "a.bits"))
    sender = station.open_sender("pull")
    sender.send(capture.path.read_bytes())
    wait_for_output(station, 1, lambda shown: shown["bytes"] >= 2499)
    (tmp_path / "a.bits").unlink()
    sender.send(capture.path.read_bytes())
    shown = wait_for_output(station, 1, lambda shown: shown["bytes"] >= 4999)
    assert (shown["faults"], shown["file"]) == (1, str(tmp_path / "a-001.bits"))
    assert station.stop()[-2490:] == (tmp_path / "a-001.bits").read_bytes()[-2490:]


def test_a_full_disk_costs_only_its_own_output(tmp_path, station, capture):
    (tmp_path / "full").symlink_to("/dev/full")
    station.play(capture, *output(1, file=tmp_path / "full"), *output(2, file=tmp_path / "good"))
    shown = wait_for_output(station, 1, lambda shown: shown["dropped_bytes"] >= 2499)
    assert (shown["failing"], shown["faults"], shown["bytes"]) == (True, 1, 0)
    assert shown["last_error"] == "No space left on device"
    packed = station.stop()
    assert count_errors(capture.sent, unpack(packed)) == 0
    assert (tmp_path / "good").read_bytes() == packed
    assert station.log.count("is failing") == 1 and "2500 bytes dropped in all" in station.log


def test_a_write_that_fails_half_way_leaves_whole_packets(tmp_path, station):
    capture = generate(tmp_path, 100_000, sample_rate=3e5)
    keys = output(1, file=tmp_path / "a.ch10", format="ch10")
    station.start(capture, "input.socket=pull", f"input.start_time={START}", *keys)
    resource.prlimit(station.process.pid, resource.RLIMIT_FSIZE, (9001, 9001))  # about 0.7 s
    station.send_all(capture)
    shown = wait_for_output(station, 1, lambda shown: shown["failing"])
    assert shown["last_error"] == "File too large"
    station.stop()
    assert read_ch10_file((tmp_path / "a.ch10").read_bytes())


def test_a_write_that_hangs_holds_up_neither_the_receiver_nor_a_stop(tmp_path, station):
    capture = generate(tmp_path, 100_000, sample_rate=3e5)
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    station.start(capture, "input.socket=pull", *output(1, file=tmp_path / "pipe", format="soft"))
    status = station.send_all(capture, laps=25)
    assert "cannot keep up" in outputs_of(status)[1]["last_error"]
    assert len(station.stop()) == pytest.approx(25 * 100_000 / 8, abs=25)
    os.close(reader)


def test_a_slow_subscriber_is_counted_and_can_tell_what_it_missed(tmp_path, station):
    shape = {"sync_pattern": "FE6B2840", "frame_bits": 64}
    capture = generate(tmp_path, 64_000, sample_rate=3e5, **shape)
    keys = [FRAME_KEYS[0], "pcm.frame_bits=64", "output.format=frames", "output.header=true"]
    station.start(capture, "input.socket=pull", *keys)
    slow = station.subscribe(station.endpoints["output"], queue_messages=1)
    sender = station.open_sender("pull")
    quick = []
    for lap in range(1, 11):
        sender.send(capture.path.read_bytes())
        while len(quick) < 1000 * lap - 100:
            quick.append(receive_sequence(station.subscriber))
    assert quick == list(range(len(quick)))

    station.wait_for_bits(10 * 64_000 - 8)  # the last come with the pause
    shown = outputs_of(station.status())[0]
    assert (shown["failing"], shown["faults"]) == (True, 1)
    assert station.log.count("output 0 is failing: a subscriber cannot keep up") == 1
    kept = shown["bytes"] // 8
    assert [receive_sequence(slow) for _ in range(kept)] == list(range(kept))
    sender.send(capture.path.read_bytes())
    missed = receive_sequence(slow) - kept
    assert missed > 1000 and shown["dropped_bytes"] == pytest.approx(8 * missed, abs=16)
    assert outputs_of(station.status())[0]["dropped_bytes"] <= shown["dropped_bytes"] + 16
