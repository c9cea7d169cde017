"""Other programs' capture files, written without the programs' code."""

import struct
import zlib
from collections.abc import Mapping

from tags import FALSE, NIL, double, symbol

TRUE = b"\x00"
META_TYPES = {"i1": 0, "i2": 1, "i4": 2, "i8": 4, "f4": 5, "f8": 6}


def ziq(data: bytes, bits: int = 16, note: bytes = b"", is_compressed: bool = False) -> bytes:
    return b"ZIQ_" + struct.pack("<?BQQ", is_compressed, bits, 10**6, len(note)) + note + data


def sdriq(data: bytes, bits: int = 16, time: int = 0, center_hz: int = 0) -> bytes:
    fields = struct.pack("<IQQII", 10**6, center_hz, time, bits, 0)
    return fields + struct.pack("<I", zlib.crc32(fields)) + data


def blue_keyword(name: bytes, value: float, order: str = "<") -> bytes:
    length = 16 + len(name) + -len(name) % 8
    keyword = struct.pack(f"{order}ihbcd", length, length - 8, len(name), b"D", value) + name
    return keyword.ljust(length, b"\0")


def blue(
    data: bytes,
    format: bytes = b"CI",
    orders: str = "<<",
    start: int = 512,
    extension: bytes = b"",
    keywords: bytes = b"",
    **fields: float,
) -> bytes:
    """`orders` are the header's and the data's."""
    given = {"size": len(data), "type": 1000, "xunits": 1} | fields
    block = -(-(start + len(data)) // 512)
    header = bytearray(b"BLUE".ljust(start, b"\0"))
    header[4:12] = b"".join(b"EEEI" if order == "<" else b"IEEE" for order in orders)
    places: list[tuple[int, str, list[object]]] = [
        (12, "i", [given.get("detached", 0)]),
        (24, "ii", [block if extension else 0, len(extension)]),
        (32, "ddi2s", [start, given["size"], given["type"], format]),
        (56, "d", [given.get("timecode", 0)]),
        (160, "i92s", [len(keywords), keywords]),
        (256, "ddi", [given.get("xstart", 0), 1e-6, given["xunits"]]),
    ]
    for offset, layout, values in places:
        struct.pack_into(orders[0] + layout, header, offset, *values)
    return (bytes(header) + data).ljust(512 * block, b"\0") + extension


def dictionary(entries: Mapping[str, bytes], cell: bytes = b"\x09") -> bytes:
    return b"".join(cell + b"\x07" + symbol(key) + value for key, value in entries.items()) + NIL


def meta_header(
    data_bytes: int,
    time_ns: int = 0,
    tags: Mapping[str, bytes] | None = None,
    part: str = "i2",
    rate_hz: float = 1e6,
    is_complex: bool = True,
    cell: bytes = b"\x09",
) -> bytes:
    """A File Meta Sink's."""
    extras = dictionary(tags or {}, cell)
    seconds, rest_ns = divmod(time_ns, 10**9)
    entries = {
        "strt": struct.pack(">BQ", 11, 149 + len(extras)),
        "bytes": struct.pack(">BQ", 11, data_bytes),
        "rx_rate": double(rate_hz),
        "rx_time": struct.pack(">BIBQ", 12, 2, 11, seconds) + double(rest_ns / 1e9),
        "cplx": TRUE if is_complex else FALSE,
        "type": struct.pack(">Bi", 3, META_TYPES[part]),
        "size": struct.pack(">Bi", 3, int(part[1]) * (1 + is_complex)),
        "version": struct.pack(">Bi", 3, 0),
    }
    return dictionary(entries, cell) + extras
