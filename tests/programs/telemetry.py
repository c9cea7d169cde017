"""Line codes, patterns and outside formats for the tests, written without the programs' code."""

import json
import struct
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from common import unpack

CODES = ["nrz-l", "nrz-m", "nrz-s", "rnrz-l", "biphase-l", "biphase-m", "biphase-s"]
FRAME_KEYS = ["pcm.sync_pattern=FE6B2840", "pcm.frame_bits=512"]
START = "2024-02-29T23:59:59.5Z"
START_NS = 1_709_251_199_500_000_000
TMATS, TIME, PCM = 0x01, 0x11, 0x09


def recur(bits, first_tap, second_tap):
    """y[n] = bits[n] ^ y[n - first_tap] ^ y[n - second_tap]"""
    line = [0] * first_tap
    for bit in bits.tolist():
        line.append(bit ^ line[-first_tap] ^ line[-second_tap])
    return np.array(line[first_tap:], np.uint8)


def pseudo_noise(bits, length=15, tap=14):
    return recur(np.arange(bits) == 0, length, tap)


def encode(data, code):
    line = data
    if code == "rnrz-l":
        line = recur(data, 15, 14)
    elif code[-1] != "l":
        line = np.bitwise_xor.accumulate(data if code[-1] == "m" else 1 - data)
    return np.column_stack([line, 1 - line]).ravel() if "biphase" in code else line


def make_frames(count, rng, share_of_ones=0.5):
    frames = (rng.random((count, 512)) < share_of_ones).astype(np.uint8)
    frames[:, :32] = unpack(bytes.fromhex("FE6B2840"))
    return frames


def read_lines(data):
    return [json.loads(line) for line in data.splitlines()]


def whole_seconds(*fields):
    return int(datetime(*fields, tzinfo=UTC).timestamp())


def read_time_ns(text):
    whole, fraction = text.removesuffix("Z").split(".")
    assert len(fraction) == 9
    return 10**9 * int(datetime.fromisoformat(f"{whole}+00:00").timestamp()) + int(fraction)


def read_dqe(data, payload_bits=4096):
    """The error rate that each header foretells, and the payloads."""
    units = np.frombuffer(data, np.uint8).reshape(-1, 6 + payload_bits // 8)
    assert (units[:, :4] == [0xFA, 0xC4, 0, 0]).all()
    odds = 10 ** (-12 / 65536 * (256.0 * units[:, 4] + units[:, 5]))
    return odds / (1 + odds), np.unpackbits(units[:, 6:], axis=1)


@dataclass
class Packet:
    kind: int
    sequence: int
    count: int  # of the relative time counter
    data: bytes

    @property
    def time_ns(self):
        hundredths, *fields, year, century = (int(f"{byte:x}") for byte in self.data)
        return 10**9 * whole_seconds(100 * century + year, *fields[::-1]) + 10**7 * hundredths


def read_ch10(data):
    """Fails unless it is whole packets."""
    packets = []
    at = 0
    while at < len(data):
        sync, _, length, used, _, sequence, _, kind = struct.unpack_from("<HHIIBBBB", data, at)
        *words, checksum = struct.unpack_from("<12H", data, at)
        assert (sync, checksum) == (0xEB25, sum(words) % 65536) and at + length <= len(data)
        count = int.from_bytes(data[at + 16 : at + 22], "little")
        packets.append(Packet(kind, sequence, count, data[at + 28 : at + 24 + used]))
        at += length
    return packets


def pcm_bytes(packets):
    words = b"".join(packet.data for packet in packets if packet.kind == PCM)
    return np.frombuffer(words, "<u2").astype(">u2").tobytes()


def read_ch10_file(data):
    """Also fails unless it is complete in itself."""
    packets = read_ch10(data)
    kinds = [packet.kind for packet in packets]
    assert kinds[:2] == [TMATS, TIME] and kinds.count(TMATS) == 1
    return packets
