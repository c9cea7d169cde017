"""The daemon's input: topics, tags, lost samples, time, and senders that come and go."""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import threading
import time

import numpy as np
import pytest
import zmq
from common import count_errors, run, unpack
from tags import double, header, rx_time, tag
from telemetry import START, START_NS, read_time_ns

pytestmark = pytest.mark.threaded
MESSAGE_SAMPLES = 4000
RADIO_NS = 1_700_000_000_250_000_000
GAP = range(80_000, 92_000)  # of samples, which come ten to the bit


def messages_of(capture, leaving_out=()):
    """Pairs of a sample's number and the bytes from there on."""
    data = capture.path.read_bytes()
    starts = range(0, capture.samples, MESSAGE_SAMPLES)
    return [
        (at, data[4 * at : 4 * (at + MESSAGE_SAMPLES)]) for at in starts if at not in leaving_out
    ]


def receive_with_headers(station, bits):
    headers, data = [], b""
    while len(data) < bits - 2:
        text, body = station.subscriber.recv_multipart()
        headers.append(json.loads(text))
        data += body
    return headers, np.frombuffer(data, np.uint8)


def assert_only_the_gap_is_missing(capture, received):
    first, end = GAP.start // 10, GAP.stop // 10
    wrong = np.flatnonzero(received[: len(capture.sent) - 4] != capture.sent[:-4])
    assert not received[first + 1 : end - 1].any()
    assert wrong[wrong > 4].min() >= first - 4 and wrong.max() < end + 4


def offsets_ns(headers):
    return [read_time_ns(each["time"]) - 1000 * each["first_sample"] for each in headers]


@pytest.mark.parametrize(("kind", "topic"), [("sub", None), ("sub", "iq"), ("pull", None)])
@pytest.mark.parametrize("item_bytes", [2, 4, 400])
def test_a_jump_of_the_index_is_counted_and_keeps_the_bit_count(
    station, capture, kind, topic, item_bytes
):
    keys = [f"input.socket={kind}", f"input.topic={topic or 'none'}", "output.format=unpacked"]
    station.start(capture, *keys)
    sender = station.open_sender(kind)
    for at, data in messages_of(capture, GAP):
        frame = header(10**12 + 4 * at // item_bytes) + data
        sender.send_multipart([topic.encode(), frame] if topic else [frame])
    counted = station.wait_for_bits(len(capture.sent) - 2)["input"]

    assert counted["samples"] == capture.samples - len(GAP)
    assert (counted["lost_in_transit_samples"], counted["lost_in_radio_samples"]) == (len(GAP), 0)
    assert (counted["dropped_samples"], counted["restarts"]) == (0, 0)
    assert_only_the_gap_is_missing(capture, np.frombuffer(station.stop(), np.uint8))
    assert f"lost on the way here; {len(GAP)} in all" in station.log


@pytest.mark.parametrize("start_time", ["none", START])
def test_a_jump_of_rx_time_is_counted_and_times_the_bits(station, capture, start_time):
    keys = ["output.format=unpacked", "output.header=true", f"input.start_time={start_time}"]
    station.start(capture, *keys)
    sender = station.open_sender()
    samples = np.delete(np.fromfile(capture.path, np.uint32), GAP)
    times = {0: RADIO_NS, GAP.start: RADIO_NS + 1000 * GAP.stop}
    for at in range(0, len(samples), 7000):  # so that the second tag lies within a message
        tags = [rx_time(item, time_ns) for item, time_ns in times.items() if at <= item < at + 7000]
        sender.send(header(at, tags) + samples[at : at + 7000].tobytes())
    headers, received = receive_with_headers(station, len(capture.sent))
    counted = station.status()["input"]

    assert (counted["lost_in_transit_samples"], counted["lost_in_radio_samples"]) == (0, len(GAP))
    assert_only_the_gap_is_missing(capture, received)
    source, origin_ns = ("rx_time", RADIO_NS) if start_time == "none" else ("start_time", START_NS)
    assert {each["time_source"] for each in headers} == {source}
    assert set(offsets_ns(headers)) == {origin_ns}


def test_a_tag_within_the_first_message_finds_its_sample_among_vectors(station, capture):
    station.start(capture)
    sender = station.open_sender()
    sender.send(header(0, [rx_time(0, RADIO_NS), rx_time(5, RADIO_NS + 570_000)]) + bytes(4000))
    sender.send(header(10) + bytes(4000))
    assert station.wait_for_samples(2000)["input"]["lost_in_radio_samples"] == 70


def test_time_is_the_hosts_until_a_tag_comes_and_again_after_a_restart(station, capture):
    station.start(capture, "output.format=unpacked", "output.header=true")
    sender = station.open_sender()
    began_ns = time.time_ns()
    for at, data in messages_of(capture):
        tags = [rx_time(at, RADIO_NS)] if at == 60_000 else []
        sender.send(header(at % 140_000, tags) + data)
    headers, received = receive_with_headers(station, len(capture.sent))

    for each in headers:
        is_radios = 60_000 <= each["first_sample"] < 140_000
        assert each["time_source"] == ("rx_time" if is_radios else "host")
        assert is_radios or began_ns - 10**9 < read_time_ns(each["time"]) < time.time_ns() + 10**9
    assert count_errors(capture.sent, received) == 0
    assert station.status()["input"]["restarts"] == 1


def test_the_hosts_clock_makes_up_for_a_senders_absence(station, capture):
    station.start(capture, "input.socket=pull", "input.bind=true", "output.header=true")
    for lap in (1, 2):
        with station.sockets.open(zmq.PUSH) as sender:
            sender.connect(station.endpoints["input"])
            sent_ns = time.time_ns()
            sender.send(capture.path.read_bytes())
            station.wait_for_samples(lap * capture.samples)
        station.wait_for_status(lambda status: status["input"]["state"] == "stalled")
    while station.subscriber.poll(0):
        last = json.loads(station.subscriber.recv_multipart()[0])
    assert sent_ns - 3 * 10**8 < read_time_ns(last["time"]) < time.time_ns()


@pytest.mark.parametrize("framing", ["auto", "raw"])
def test_samples_that_begin_like_a_header_stay_samples(station, capture, framing):
    station.start(capture, f"input.framing={framing}")
    sender = station.open_sender()
    for _, data in messages_of(capture):
        sender.send(header(0) + data[19:])
    counted = station.wait_for_samples(capture.samples)["input"]
    assert (counted["samples"], counted["rejected_messages"]) == (capture.samples, 0)


@pytest.mark.parametrize("framing", ["auto", "gnuradio"])
def test_a_broken_message_is_rejected_and_its_samples_count_as_lost(station, capture, framing):
    station.start(capture, f"input.framing={framing}", "output.format=unpacked")
    sender = station.open_sender()
    broken = {
        GAP.start: lambda at: header(at, [tag(at, "odd", b"\x7f")]),
        GAP.start + MESSAGE_SAMPLES: lambda _: b"",
        GAP.start + 2 * MESSAGE_SAMPLES: lambda at: header(at, 30_000 * [rx_time(at, 0)]),
    }
    for at, data in messages_of(capture):
        sender.send(broken.get(at, header)(at) + data)
    status = station.wait_for_bits(len(capture.sent) - 2)

    assert status["input"]["rejected_messages"] == 3
    assert status["input"]["lost_in_transit_samples"] == len(GAP)
    assert "over 1 MiB" in status["hints"][0]["text"]
    assert_only_the_gap_is_missing(capture, np.frombuffer(station.stop(), np.uint8))


def test_a_topic_picks_one_stream_in_either_layout(station, capture):
    station.start(capture, "input.topic=rx1")
    sender = station.open_sender()
    for number, (_, data) in enumerate(messages_of(capture)):
        sender.send_multipart([b"rx1" + data] if number % 2 else [b"rx1", data[:5], data[5:]])
        sender.send_multipart([b"rx2", bytes(400)])
        sender.send_multipart([b"rx10", bytes(400)])
    assert station.wait_for_bits(len(capture.sent) - 2)["input"]["samples"] == capture.samples
    assert count_errors(capture.sent, unpack(station.stop())) == 0


@pytest.mark.parametrize(
    ("true_hz", "tagged_hz", "jitter_ns"),
    [(999_950, 999_950, 0), (10**6, 4 * 10**6, 0), (5 * 10**5, 5 * 10**5, 0), (10**6, 10**6, 600)],
    ids=["not round", "decimated", "set wrongly", "rounded"],
)
def test_tags_that_agree_with_the_stream_are_no_loss(
    station, capture, true_hz, tagged_hz, jitter_ns
):
    station.start(capture)
    sender = station.open_sender()
    for at, data in messages_of(capture):
        time_ns = RADIO_NS + round(at * 1e9 / true_hz) + jitter_ns * (-1) ** (at // 40_000)
        tags = [rx_time(at, time_ns), tag(at, "rx_rate", double(tagged_hz))]
        sender.send(header(at, tags if at % 40_000 == 0 else []) + data)
    status = station.wait_for_bits(len(capture.sent) - 2)
    assert (status["input"]["lost_in_radio_samples"], status["hints"]) == (0, [])


@pytest.mark.parametrize(
    "late_us", [range(0, 20, 2), [0, 300, 500, 700, 900, 100, 800]], ids=["drift", "jitter"]
)
def test_a_streams_first_tags_are_read_with_the_next(station, capture, late_us):
    station.start(capture)
    sender = station.open_sender()
    for number, late in enumerate(late_us):
        at = 10_000 * number
        sender.send(header(at, [rx_time(at, RADIO_NS + 1000 * (at + late))]) + bytes(40_000))
    assert station.wait_for_samples(10_000 * len(late_us))["input"]["lost_in_radio_samples"] == 0


def test_sender_and_subscriber_may_be_there_first(station, capture):
    sender = station.sockets.open(zmq.XPUB)
    sender.bind(station.endpoints["input"])
    early = station.sockets.open(zmq.SUB)
    early.subscribe(b"")
    with early.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as events:
        early.connect(station.endpoints["output"])
        station.start(capture)
        events.recv_multipart()
        early.disable_monitor()
    station.subscribe(station.endpoints["output"])  # which takes as long as that subscription needs
    station.subscriber = early
    sender.recv()
    sender.send(capture.path.read_bytes())
    station.wait_for_capture(capture.samples, capture.sent)
    assert count_errors(capture.sent, unpack(station.stop())) == 0


class Relay:
    """Joins each TCP connection to the target, and can forget them without a word to either end."""

    def __init__(self, target_port):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self.server.getsockname()[1]}"
        self.target_port, self.others, self.opened = target_port, {}, [self.server]
        self.must_forget, self.must_end = threading.Event(), threading.Event()
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def run(self):
        while not self.must_end.is_set():
            if self.must_forget.is_set():
                self.others.clear()
                self.must_forget.clear()
            for ready in select.select([self.server, *self.others], [], [], 0.02)[0]:
                if ready is self.server:
                    near = self.server.accept()[0]
                    far = socket.create_connection(("127.0.0.1", self.target_port))
                    self.others |= {near: far, far: near}
                    self.opened += [near, far]
                else:
                    self.pass_on(ready)

    def pass_on(self, ready):
        with contextlib.suppress(ConnectionError):
            if data := ready.recv(1 << 16):
                self.others[ready].sendall(data)
                return
        del self.others[ready]

    def close(self):
        self.must_end.set()
        self.thread.join()
        for opened in self.opened:
            opened.close()


def test_a_connection_that_dies_without_a_word_is_replaced(request, station, capture):
    sender = station.sockets.open(zmq.XPUB)
    sender.setsockopt(zmq.XPUB_VERBOSE, 1)
    relay = Relay(sender.bind_to_random_port("tcp://127.0.0.1"))
    request.addfinalizer(relay.close)
    station.endpoints["input"] = relay.endpoint
    station.start(capture)
    assert sender.recv() == b"\x01"
    sender.send(capture.path.read_bytes())
    station.wait_for_samples(capture.samples)
    relay.must_forget.set()

    def send_and_look(status):
        sender.send(bytes(400))
        return status["input"]["samples"] > capture.samples

    station.wait_for_status(lambda status: status["input"]["state"] == "stalled")
    counted = station.wait_for_status(send_and_look)["input"]
    assert (counted["disconnects"], counted["restarts"]) == (1, 1)


def test_a_sender_that_takes_the_place_of_one_that_hangs_is_found(station, capture):
    """The first sender's ZeroMQ thread runs on, and would answer heartbeats."""
    station.start(capture)
    hanging = station.open_sender()
    hanging.send(capture.path.read_bytes())
    station.wait_for_samples(capture.samples)
    successor = station.sockets.open(zmq.PUB)
    successor.bind(station.endpoints["input"])

    def send_and_look(status):
        successor.send(bytes(400))
        return status["input"]["samples"] > capture.samples

    counted = station.wait_for_status(send_and_look)["input"]
    assert (counted["disconnects"], counted["restarts"]) == (1, 1)


def test_a_sender_that_only_pauses_keeps_its_connection(station, capture):
    station.start(capture)
    sender, data = station.open_sender(), capture.path.read_bytes()
    sender.send(data[:400_001])
    assert sender.recv() == b"\x01"  # from the second subscriber, which silence brings
    sender.send(data[400_001:])
    counted = station.wait_for_bits(len(capture.sent) - 2)["input"]
    assert (counted["samples"], counted["disconnects"], counted["restarts"]) == (
        capture.samples,
        0,
        0,
    )


def test_another_sender_with_a_far_higher_index_is_no_loss(station, capture):
    station.start(capture, "input.socket=pull", "input.bind=true")
    for number, first_item in enumerate((0, 5000, 300_000_000), 1):
        with station.sockets.open(zmq.PUSH) as sender:
            sender.connect(station.endpoints["input"])
            sender.send(header(first_item) + bytes(4000))
            sender.send(header(first_item + 1000) + bytes(4000))
            counted = station.wait_for_samples(2000 * number)["input"]
    assert (counted["lost_in_transit_samples"], counted["restarts"]) == (3000, 1)


@pytest.mark.parametrize(("kind", "topic"), [("sub", "VFO01"), ("pull", "none")])
def test_a_frame_that_gives_the_rate_is_no_samples(station, capture, kind, topic):
    station.start(capture, f"input.socket={kind}", f"input.topic={topic}")
    sender = station.open_sender(kind)
    rates = [struct.pack(form, 10**6) for form in ("<I", ">I", "<f", "<Q", ">d")] + [b"1000000"]
    for number, (_, data) in enumerate(messages_of(capture)):
        sender.send_multipart([b"VFO01", rates[number % len(rates)], data])
    assert station.wait_for_bits(len(capture.sent) - 2)["input"]["samples"] == capture.samples
    assert count_errors(capture.sent, unpack(station.stop())) == 0


@pytest.mark.parametrize("binds", [False, True])
def test_the_last_messages_of_a_closing_sender_are_taken_over_ipc(station, capture, binds):
    station.launch(capture, "input.socket=pull", f"input.bind={binds}")
    for lap in (1, 2):
        with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
            (sender.connect if binds else sender.bind)(station.endpoints["input"])
            sender.send(bytes(40))
            station.wait_for_samples(6010 * lap - 6000)
            station.process.send_signal(signal.SIGSTOP)
            os.waitpid(station.process.pid, os.WUNTRACED)
            for _ in range(12):  # more than ZeroMQ reads at once, and less than the kernel takes
                sender.send(bytes(2000))
        station.process.send_signal(signal.SIGCONT)
        assert station.wait_for_samples(6010 * lap)["input"]["restarts"] == lap - 1


def test_bits_after_a_pause_have_the_time_at_which_they_came(station, capture):
    station.start(capture, "output.format=unpacked", "output.header=true")
    sender, data = station.open_sender(), capture.path.read_bytes()
    sender.send(data[:400_000])
    station.wait_for_samples(100_000)
    time.sleep(0.7)
    resumed_ns = time.time_ns()
    sender.send(data[400_000:])
    headers, received = receive_with_headers(station, len(capture.sent))

    later = [each for each in headers if each["first_sample"] > 100_010]
    assert len(set(offsets_ns(later))) == 1 and len(later) > 1
    assert resumed_ns <= offsets_ns(later)[0] + 1000 * capture.samples <= time.time_ns()
    assert count_errors(capture.sent, received) <= 2


def test_a_sender_that_is_not_there_is_logged(station, capture):
    station.launch(capture)
    station.wait_for_log(f"input: cannot connect to {station.endpoints['input']}")
    station.open_sender()
    station.wait_for_log("input: connected to")


def test_a_topic_needs_a_subscriber(station, capture):
    arguments = station.arguments(capture, "input.socket=pull", "input.topic=iq")
    assert "input.topic: needs input.socket = sub" in run("pcmfmd", *arguments, status=2).stderr
