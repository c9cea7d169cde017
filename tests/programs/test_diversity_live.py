"""pcmfmd with several inputs, which come in real time and fail as senders do."""

import time

import numpy as np
import pytest
import zmq
from antennas import (
    BIT_RATE,
    SAMPLES_PER_BIT,
    Antenna,
    between,
    branches,
    transmit,
    wrong_bits,
)
from common import EDGE_BITS, run, unpack
from station import HELD_BITS
from watcher import Watcher

pytestmark = pytest.mark.threaded
in_real_time = pytest.mark.heavy  # the daemon must keep up, since it places inputs by their arrival

MESSAGE_BITS = 500
HEAD = """
inputs = ( {{ name = "left"; endpoint = "{left}"; }}, {{ name = "right"; endpoint = "{right}"; }} );
detector = {{ backend = "cpu"; }};
status = {{ endpoint = "{status}"; }};
"""


class Site:
    """A daemon and its two senders."""

    settings = (
        "input.format=cf32",
        f"input.sample_rate={SAMPLES_PER_BIT * BIT_RATE}",
        "input.buffer_ms=5000",
        f"signal.bit_rate={BIT_RATE}",
    )

    def __init__(self, station, kind=zmq.XPUB):
        self.station = station
        self.names = ["left", "right"]
        station.head = HEAD
        station.endpoints |= {name: station.sockets.endpoint(name) for name in self.names}
        self.senders = [station.sockets.open(kind) for _ in self.names]
        for sender, name in zip(self.senders, self.names, strict=True):
            sender.sndhwm = 0
            sender.bind(station.endpoints[name])

    def start(self, *settings, **options):
        self.station.start(self, *settings, **options)
        for sender in self.senders:
            if sender.type == zmq.XPUB:
                sender.recv()

    def send(self, captures, first_bit, end_bit):
        """At the real pace. A capture that is None is not sent."""
        began_s = time.monotonic()
        for bit in range(first_bit, end_bit, MESSAGE_BITS):
            time.sleep(max(began_s + (bit - first_bit) / BIT_RATE - time.monotonic(), 0))
            part = slice(bit * SAMPLES_PER_BIT, (bit + MESSAGE_BITS) * SAMPLES_PER_BIT)
            for sender, capture in zip(self.senders, captures, strict=True):
                if capture is not None and len(capture[part]):
                    sender.send(capture[part].tobytes())

    def wait_for_states(self, *states):
        return self.station.wait_for_status(lambda status: branches(status, "state") == [*states])

    def errors(self, bits):
        self.station.wait_for_bits(len(bits) - EDGE_BITS)
        return np.flatnonzero(wrong_bits(bits, unpack(self.station.stop()))[EDGE_BITS:-EDGE_BITS])


@pytest.fixture
def site(station):
    return Site(station)


@in_real_time
def test_two_antennas_are_added_and_each_is_shown(site, backend):
    bits, captures = transmit(80_000, Antenna(8), Antenna(8, 300, carrier=-0.03, clock_ppm=20))
    watcher = Watcher()
    site.start(f"detector.backend={backend}", watcher.setting)
    site.send(captures, 0, 70_000)
    status = site.station.wait_for_bits(65_000)
    assert [each["name"] for each in status["inputs"]] == ["left", "right"]
    assert status["input"]["samples"] == status["inputs"][0]["samples"]
    assert branches(status, "state") == ["used", "used"]
    assert branches(status, "ebn0_db") == pytest.approx([8, 8], abs=0.7)
    assert branches(status, "share") == pytest.approx([0.5, 0.5], abs=0.1)
    assert status["channels"][0]["diversity"]["gain_db"] == pytest.approx(3, abs=0.4)
    site.send(captures, 70_000, 81_000)
    metrics = watcher.metrics()
    assert metrics["diversity_gain_db", "main"] == pytest.approx(3, abs=0.4)
    assert metrics["diversity_input_ebn0_db", "main", "right"] == pytest.approx(8, abs=0.7)
    assert metrics["diversity_input_share_ratio", "main", "left"] == pytest.approx(0.5, abs=0.1)
    assert metrics["diversity_input_delay_periods", "main", "left"] == 0
    assert metrics["input_samples_total", "right"] > 0
    assert not len(site.errors(bits))


@in_real_time
@pytest.mark.parametrize("failing", [0, 1])
def test_a_sender_that_dies_and_starts_again_costs_no_bit(site, failing):
    # In the end, only the one that came back has the signal.
    antennas = [Antenna(14, 40 * index) for index in (0, 1)]
    antennas[1 - failing] = Antenna(14, 90, gain=between(0, 170_000))
    bits, captures = transmit(190_000, *antennas)
    site.start()
    site.send(captures, 0, 30_000)
    site.send([None if each is captures[failing] else each for each in captures], 30_000, 90_000)
    site.station.wait_for_bits(80_000)
    site.send(captures, 90_000, 191_000)
    assert not len(site.errors(bits))


@in_real_time
def test_a_sender_that_stalls_and_catches_up_is_used_again(site):
    bits, captures = transmit(130_000, Antenna(14), Antenna(14, 25, gain=between(0, 110_000)))
    site.start()
    site.send(captures, 0, 30_000)
    site.send([None, captures[1]], 30_000, 70_000)
    site.station.wait_for_bits(60_000)
    site.senders[0].send(captures[0][30_000 * SAMPLES_PER_BIT : 70_000 * SAMPLES_PER_BIT].tobytes())
    site.send(captures, 70_000, 131_000)
    assert not len(site.errors(bits))


@in_real_time
@pytest.mark.parametrize("late", [0, 1])
def test_an_input_may_join_late(site, late):
    antennas = [Antenna(14, 700), Antenna(14, 700)]
    antennas[1 - late] = Antenna(14, gain=between(0, 140_000))
    bits, captures = transmit(160_000, *antennas)
    site.start()
    site.send([None if each is captures[late] else each for each in captures], 0, 60_000)
    assert branches(site.station.wait_for_bits(50_000), "state")[late] == "away"
    site.send(captures, 60_000, 161_000)
    assert not len(site.errors(bits))


@in_real_time
def test_no_bit_goes_out_twice_when_a_pulled_input_runs_away(station):
    bits, captures = transmit(120_000, Antenna(14), Antenna(14, 25))
    site = Site(station, zmq.PUSH)
    site.start("input.socket=pull")
    site.send(captures, 0, 20_000)
    site.senders[0].send(
        captures[0][20_000 * SAMPLES_PER_BIT : 110_000 * SAMPLES_PER_BIT].tobytes()
    )
    station.wait_for_bits(109_000)
    site.send([None, captures[1]], 20_000, 121_000)
    station.wait_for_status(lambda status: status["inputs"][1]["samples"] == len(captures[1]))
    assert len(site.errors(bits)) <= 2
    assert len(station.received) * 8 == pytest.approx(len(bits), abs=64)


def test_a_pause_of_both_loses_nothing(site):
    bits, captures = transmit(60_000, Antenna(12), Antenna(12, 150))
    site.start()
    site.send(captures, 0, 30_000)
    site.station.wait_for_bits(30_000 - 200)
    site.send(captures, 30_000, 61_000)
    assert len(site.errors(bits)) <= 2


def test_an_input_with_other_data_is_named_and_left_out(site):
    bits, (wanted,) = transmit(90_000, Antenna(13))
    _, (other,) = transmit(90_001, Antenna(20))
    site.start()
    site.send([wanted, other], 0, 90_000)
    status = site.wait_for_states("used", "different_data")
    hints = site.station.wait_for_status(lambda status: status["hints"])["hints"]
    assert ("different_data", "right") in [(hint["cause"], hint["input"]) for hint in hints]
    assert branches(status, "share") == [1, 0]
    assert not len(site.errors(bits))


def test_channels_choose_their_inputs(site):
    bits, captures = transmit(50_000, Antenna(14), Antenna(14, 10))
    folder = site.station.folder
    site.station.channels = f"""channels = (
        {{ name = "both"; output = {{ endpoint = "{site.station.endpoints["output"]}"; }}; }},
        {{ name = "one"; from = [ "right" ]; output = {{ file = "{folder}/one.bits"; }}; }} );"""
    site.start()
    site.send(captures, 0, 51_000)
    status = site.station.wait_for_every_channel(lambda each: each["bits"] > len(bits) - EDGE_BITS)
    assert [each["from"] for each in status["channels"]] == [["left", "right"], ["right"]]
    assert status["channels"][1]["diversity"] is None
    assert not len(site.errors(bits))
    alone = unpack((folder / "one.bits").read_bytes())
    assert not wrong_bits(bits, alone)[EDGE_BITS:-EDGE_BITS].any()


def test_a_reload_that_changes_only_an_output_loses_nothing(site):
    bits, captures = transmit(70_000, Antenna(13), Antenna(13, 500))
    site.start()
    site.send(captures, 0, 35_000)
    copy = site.station.folder / "copy.bits"
    text = site.station.config.read_text().replace("output = {", "output = ( {")
    text = text.removesuffix(";") + f', {{ file = "{copy}"; }} );'
    assert site.station.reload(text)["reloads"]["applied"] == 1
    site.send(captures, 35_000, 71_000)
    site.wait_for_states("used", "used")
    assert not len(site.errors(bits))


def test_each_input_is_recorded_and_the_recordings_combine(site):
    bits, captures = transmit(40_000, Antenna(9), Antenna(9, 77))
    folder = site.station.folder
    site.start(*[f"inputs.{name}.record={folder}/{name}.sigmf-meta" for name in site.names])
    site.send(captures, 0, 41_000)
    assert not len(site.errors(bits))
    recordings = [folder / f"{name}.sigmf-meta" for name in site.names]
    done = run("pcmfm", "demod", *recordings, "-o", "-", f"--bit-rate={BIT_RATE}")
    assert not wrong_bits(bits, unpack(done.stdout))[EDGE_BITS:-EDGE_BITS].any()


@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_the_cpu_takes_over_from_a_gpu_that_fails(site, gpu_fault):
    bits, captures = transmit(90_000, Antenna(13), Antenna(13, 500))
    environment, trigger = gpu_fault
    site.start("detector.backend=auto", env=environment)
    site.send(captures, 0, 35_000)
    assert site.station.wait_for_bits(30_000)["backend"] == "cuda"
    trigger.touch()
    site.send(captures, 35_000, 91_000)
    status = site.station.wait_for_bits(len(bits) - EDGE_BITS)
    assert (status["backend"], branches(status, "state")) == ("cpu", ["used", "used"])
    assert len(site.errors(bits)) < 2 * HELD_BITS
