"""The real GNU Radio, as the daemon's sender and as its subscriber."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pmt
import pytest
from common import PATIENCE_S, ROOT, as_flags, as_sets, command, count_errors
from gnuradio import blocks, gr, zeromq
from rig import generate, wait_until
from telemetry import read_time_ns

RADIO_S = 1_700_000_000
MOST_ITEMS = 1000  # of a message; left alone, a vector source would put all into one
GAP = range(80_000, 92_000)


def make_tag(item, key, value):
    return gr.python_to_tag([item, pmt.intern(key), value, pmt.intern("radio")])


def time_tag(item, fraction_s):
    both = pmt.make_tuple(pmt.from_uint64(RADIO_S), pmt.from_double(fraction_s))
    return make_tag(item, "rx_time", both)


def tags_of_every_type(item):
    values = [True, None, "text", -7, 2**40, 0.5, 1 - 2j, (1, "a"), [1, [2.0]], {"a": {"b": 1}}]
    vectors = [
        np.arange(3).astype(kind)
        for kind in ("u1", "i1", "u2", "i2", "i4", "f4", "f8", "c8", "c16")
    ]
    return [make_tag(item, "other", pmt.to_pmt(value)) for value in values + vectors]


@contextmanager
def running(*chain, pause_s=0.5):
    graph = gr.top_block()
    graph.connect(*chain)
    time.sleep(pause_s)  # for the connection and the subscription, which nothing acknowledges
    graph.start(MOST_ITEMS)
    try:
        yield
    finally:
        graph.stop()
        graph.wait()


def make_sink(station, kind, item_bytes, passes_tags):
    arguments = (item_bytes, 1, station.endpoints["input"], 100, passes_tags, -1)
    if kind == "push":
        return zeromq.push_sink(*arguments)
    return zeromq.pub_sink(*arguments, "iq" if kind == "pub with a key" else "")


SETTINGS = {"pub": [], "pub with a key": ["input.topic=iq"], "push": ["input.socket=pull"]}


@pytest.mark.parametrize("passes_tags", [False, True])
@pytest.mark.parametrize("kind", SETTINGS)
def test_each_sink_is_taken_as_it_is_and_a_sub_source_gets_the_bits(
    tmp_path, station, kind, passes_tags
):
    capture = generate(tmp_path, format="cf32")
    station.use_tcp()
    station.start(capture, "output.format=unpacked", *SETTINGS[kind])
    radio = blocks.vector_source_c(
        np.fromfile(capture.path, np.complex64), False, 1, tags_of_every_type(5)
    )
    bits = blocks.vector_sink_b()
    with (
        running(zeromq.sub_source(1, 1, station.endpoints["output"]), bits),
        running(radio, make_sink(station, kind, 8, passes_tags)),
    ):
        wait_until(lambda: len(bits.data()) >= len(capture.sent) - 2)
        counted = station.status()["input"]

    assert (counted["samples"], counted["rejected_messages"]) == (capture.samples, 0)
    assert (counted["lost_in_transit_samples"], counted["restarts"]) == (0, 0)
    assert count_errors(capture.sent, np.array(bits.data(), np.uint8)) == 0


@pytest.mark.parametrize("parts_per_item", [1, 2, 200])
def test_an_overflow_shows_in_rx_time_whatever_an_item_is(station, capture, parts_per_item):
    station.start(capture, "input.socket=pull", "output.format=unpacked", "output.header=true")
    parts = np.delete(np.fromfile(capture.path, np.uint32), GAP).view(np.int16)
    tags = [time_tag(0, 0.25), time_tag(2 * GAP.start // parts_per_item, 0.25 + GAP.stop / 1e6)]
    radio = blocks.vector_source_s(parts.tolist(), False, parts_per_item, tags)
    with running(radio, make_sink(station, "push", 2 * parts_per_item, True)):
        counted = station.wait_for_bits(len(capture.sent) - 2)["input"]

    assert (counted["lost_in_radio_samples"], counted["lost_in_transit_samples"]) == (len(GAP), 0)
    while station.subscriber.poll(200):
        last = json.loads(station.subscriber.recv_multipart()[0])
    assert last["first_sample"] == pytest.approx(10 * last["first_bit"], abs=3)
    assert read_time_ns(last["time"]) == (RADIO_S * 10**6 + 250_000 + last["first_sample"]) * 1000


def test_what_a_pub_sink_drops_is_counted(tmp_path, station):
    """It has a queue of one message, and the daemon is stopped for a while."""
    capture = generate(tmp_path, format="cf32")
    station.start(capture)
    radio = blocks.vector_source_c(np.fromfile(capture.path, np.complex64), True)
    length = 2 * 10**6
    sink = zeromq.pub_sink(8, 1, station.endpoints["input"], 100, True, 1)
    with running(radio, blocks.throttle(8, 1e6), blocks.head(8, length), sink):
        station.wait_for_samples(1)
        station.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        station.process.send_signal(signal.SIGCONT)
        counted = station.wait_for_status(lambda status: status["input"]["state"] == "stalled")[
            "input"
        ]

    assert counted["lost_in_transit_samples"] > 0
    # Only what was dropped after the last message that arrived cannot be known.
    assert 0.95 * length < counted["samples"] + counted["lost_in_transit_samples"] <= length


def test_the_example_flowgraph_and_its_configuration_work_together(tmp_path, station, spawn):
    environment = {**os.environ, "HOME": str(tmp_path)}
    compiler = ["grcc", "-o", tmp_path, ROOT / "config/gnuradio.grc"]
    subprocess.run(compiler, env=environment, check=True, timeout=4 * PATIENCE_S)
    station.use_tcp()
    sets = as_sets(f"{group}.endpoint={endpoint}" for group, endpoint in station.endpoints.items())
    spawn(command("pcmfmd", "--config", ROOT / "config/gnuradio.conf", *sets))
    flags = as_flags(
        samples_endpoint=station.endpoints["input"], bits_endpoint=station.endpoints["output"]
    )
    spawn([sys.executable, "pcmfm_link.py", *flags], cwd=tmp_path, env=environment)

    status = station.wait_for_status(lambda status: status["channels"][0]["bert"]["bits"] > 300_000)
    assert status["channels"][0]["bert"]["ber"] < 1e-4
    assert status["channels"][0]["mod_index"] == pytest.approx(0.7, abs=0.02)
    bits = np.fromfile(tmp_path / "received.bits", np.uint8)[-50_000:]
    assert len(bits) == 50_000 and np.mean(bits[15:] ^ bits[1:-14] ^ bits[:-15]) < 1e-3
