"""Writes each fuzzer a few sound inputs to set out from, into FOLDER/NAME/."""

import io
import json
import struct
import sys
import tarfile
from pathlib import Path

from common import ROOT
from headers import blue, blue_keyword, meta_header, sdriq, ziq
from tags import NIL, double, header, rx_time, tag

KEY = "0" * 35 + "abc#}"
META = {
    "global": {
        "core:datatype": "ci16_be",
        "core:sample_rate": 1e6,
        "core:num_channels": 2,
        "core:offset": 1,
        "core:trailing_bytes": 3,
    },
    "captures": [
        {"core:sample_start": 1, "core:datetime": "2025-03-14T12:34:56.5Z", "core:frequency": 2e9},
        {"core:sample_start": 9, "core:global_index": 50, "core:header_bytes": 4},
    ],
}
VALUES = [
    "channels.main.output.1.format=soft",
    "2025-03-14 13:34:56.25+01:00",
    "tcp://[::1]:5555",
    "0xFE6B 2840",
    "2.5M",
    "0.5,3,90,1k",
    "gqrx_20250314_123456_2250500000_10000000_fc.raw",
    "SDRSharp_20250314_123456Z_100kHz_IQ.wav",
    "a-433_92MHz-2_4MSps.complex16u",
]


def chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body


def make_captures() -> list[bytes]:
    meta = json.dumps(META).encode()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, body in (("a/a.sigmf-meta", meta), ("a/a.sigmf-data", bytes(200))):
            member = tarfile.TarInfo(name)
            member.size = len(body)
            tar.addfile(member, io.BytesIO(body))
    chunks = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 10**6, 6 * 10**6, 6, 24))
    chunks += chunk(b"auxi", struct.pack("<8H16xI", 2025, 3, 5, 14, 12, 34, 56, 78, 10**9))
    chunks += chunk(b"data", bytes(240)) + chunk(b"LIST", bytes(4))
    ds64 = chunk(b"ds64", struct.pack("<3QI", 0, 240, 40, 0))
    wavs = [chunk(b"RIFF", b"WAVE" + chunks), chunk(b"RF64", b"WAVE" + ds64 + chunks)]
    files = [meta, archive.getvalue()[:3072], *wavs, ziq(bytes(240), note=b"{}")]
    files.append(sdriq(bytes(240), 24, 1_741_953_600_000, 10**9))
    keyword = blue_keyword(b"RF_FREQ", 2e9)
    files.append(blue(bytes(240), extension=keyword, keywords=b"TC_PREC=1e-9", timecode=2.4e9))
    files.append(
        b"".join(
            meta_header(80, 10**18 + time_ns, {"rx_freq": double(time_ns)}) + bytes(80)
            for time_ns in (0, 20_000, 90_000)
        )
    )
    return [bytes([choices]) + file for file in files for choices in (0, 1, 6)]


def make_stream() -> bytes:
    vector = b"\x0a\x03" + struct.pack(">IB", 1, 1) + bytes(3)
    frames = [
        header(0, [rx_time(0, 10**18), tag(0, "rx_rate", double(56e6))]) + bytes(32),
        header(8, [tag(9, "a", b"\x09\x07" + vector + NIL + NIL)]) + bytes(32),
        header(40, [rx_time(42, 10**18 + 5000), tag(40, "rx_freq", double(2e9))]) + bytes(32),
    ]
    return b"".join(bytes([len(frame), 0]) + frame for frame in frames)


def ch10_packet(kind: int, sequence: int, word: int, data: bytes) -> bytes:
    fields = (0xEB25, kind, 28 + len(data), 4 + len(data), 3, sequence, 0, kind, 5120 * sequence, 0)
    head = struct.pack("<HHIIBBBBIH", *fields)
    return head + struct.pack("<HI", sum(struct.unpack("<11H", head)) % 65536, word) + data


def make_bits() -> list[bytes]:
    dqe = [bytes.fromhex("fac400004000") + bytes(range(size)) for size in (16, 128)]
    ch10 = ch10_packet(0x11, 0, 1 << 9, bytes.fromhex("2556341214032520"))
    ch10 += b"".join(ch10_packet(0x09, number, 1 << 20, bytes(64)) for number in (0, 1, 3, 3, 2))
    return [b"\0\0" + 6 * dqe[0] + 3 * dqe[1], b"\1\0" + ch10, b"\4\0\1\0\1"]


def main(folder: Path) -> None:
    seeds = {
        "bits": make_bits(),
        "capture": make_captures(),
        "keys": [f'# a\ncurve\n  public-key = "{KEY}"\r\n  secret-key="{KEY}"\n{KEY}'.encode()],
        "settings": [path.read_bytes() for path in sorted(ROOT.glob("config/*.conf"))],
        "stream": [make_stream()],
        "values": [value.encode() for value in VALUES],
    }
    for name, inputs in seeds.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / name / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
