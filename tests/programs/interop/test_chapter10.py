"""Chapter 10 readers that others wrote get the same bits and time from our files and datagrams."""

import logging

import chapter10
import numpy as np
import pytest
from AcraNetwork.IRIG106.Chapter10.Chapter10UDP import Chapter10UDP
from AcraNetwork.IRIG106.Chapter10.FileParser import FileParser
from AcraNetwork.IRIG106.Chapter11 import Chapter11
from AcraNetwork.IRIG106.Chapter11.ComputerData import ComputerGeneratedFormat1
from AcraNetwork.IRIG106.Chapter11.PCM import PCMDataPacket
from AcraNetwork.IRIG106.Chapter11.TimeDataFormat import TimeDataFormat1
from common import unpack
from rig import demodulate, generate
from station import output
from telemetry import FRAME_KEYS, PCM, START, START_NS, TIME, TMATS

KEYS = ["pcm.code=rnrz-l", f"input.start_time={START}", *FRAME_KEYS]
BODIES = {TMATS: ComputerGeneratedFormat1, TIME: TimeDataFormat1, PCM: PCMDataPacket}


@pytest.fixture
def flight(tmp_path):
    shape = {"code": "rnrz-l", "sync_pattern": "FE6B2840", "frame_bits": 512}
    return generate(tmp_path, 204_800, sample_rate=4e5, **shape)


@pytest.fixture(autouse=True)
def no_complaints(caplog):
    """AcraNetwork only logs a wrong checksum."""
    yield
    assert not [each for each in caplog.get_records("call") if each.levelno >= logging.WARNING]


def read_with_acra(packets):
    bodies = {kind: [] for kind in BODIES}
    for data in packets:
        packet = Chapter11()
        packet.unpack(data)
        bodies[packet.datatype].append(BODIES[packet.datatype]())
        bodies[packet.datatype][-1].unpack(packet.payload)
    return bodies


def bits_of(bodies):
    words = b"".join(frame.payload for body in bodies[PCM] for frame in body.minor_frames)
    return unpack(np.frombuffer(words, "<u2").astype(">u2").tobytes())


def test_acranetwork_reads_a_file(tmp_path, flight):
    path = tmp_path / "flight.ch10"
    path.write_bytes(demodulate(flight, *KEYS, "output.format=ch10")[0])
    with FileParser(path) as packets:
        bodies = read_with_acra(packets)
    assert np.array_equal(bits_of(bodies), flight.sent)
    times_ns = [10**9 * body.ptptime.seconds + body.ptptime.nanoseconds for body in bodies[TIME]]
    assert times_ns == [START_NS, START_NS + 500_000_000, START_NS + 1_500_000_000]
    (setup,) = bodies[TMATS]
    assert b"P-1\\MF5:11111110011010110010100001000000;" in setup.payload


def test_acranetwork_reads_the_daemon_s_datagrams_and_rolled_files(
    tmp_path, flight, station, listener
):
    station.play(
        flight,
        *KEYS,
        *output(1, endpoint=listener.endpoint, format="ch10"),
        *output(2, file=tmp_path / "{utc}.ch10", format="ch10", rollover_s=1),
    )
    station.stop()
    transfers = []
    for datagram in listener.receive_rest():
        transfers.append(Chapter10UDP())
        transfers[-1].unpack(datagram)
    assert [transfer.sequence for transfer in transfers] == list(range(len(transfers)))
    assert np.array_equal(bits_of(read_with_acra(each.payload for each in transfers)), flight.sent)

    pieces = []
    for path in sorted(tmp_path.glob("*.ch10")):
        with FileParser(path) as packets:
            pieces.append(bits_of(read_with_acra(packets)))
    assert len(pieces) == 3 and np.array_equal(np.concatenate(pieces), flight.sent)


def test_pychapter10_takes_every_packet_and_dates_it(tmp_path, flight):
    path = tmp_path / "flight.ch10"
    path.write_bytes(demodulate(flight, *KEYS, "output.format=ch10")[0])
    with open(path, "rb") as file:
        packets = [(packet, packet.get_time()) for packet in chapter10.C10(file)]
    assert sum(packet.packet_length for packet, _ in packets) == path.stat().st_size
    assert packets[0][0]["P-1\\D2"] == {b"P-1\\D2": b"100000"}
    assert packets[2][1].isoformat() == "2024-02-29T23:59:59.500000"
    assert packets[-1][1].isoformat().startswith("2024-03-01T00:00:01.4")
