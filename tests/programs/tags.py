"""GNU Radio's tag header, written without the programs' code."""

import struct
from collections.abc import Iterable

FALSE, NIL = b"\x01", b"\x06"


def symbol(text: str) -> bytes:
    return b"\x02" + struct.pack(">H", len(text)) + text.encode()


def double(value: float) -> bytes:
    return b"\x04" + struct.pack(">d", value)


def tag(item: int, key: str, value: bytes) -> bytes:
    return struct.pack("<Q", item) + symbol(key) + value + FALSE


def rx_time(item: int, time_ns: int) -> bytes:
    seconds, rest_ns = divmod(time_ns, 10**9)
    both = b"\x0c" + struct.pack(">I", 2) + b"\x0b" + struct.pack(">Q", seconds)
    return tag(item, "rx_time", both + double(rest_ns / 1e9))


def header(first_item: int, tags: Iterable[bytes] = ()) -> bytes:
    listed = list(tags)
    return b"\xf0\x5f\x01" + struct.pack("<QQ", first_item, len(listed)) + b"".join(listed)
