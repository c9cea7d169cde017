"""`pcmfm decode`, and pcmfmd with bits for its input: one stream, and several that are merged."""

import struct
import time
from types import SimpleNamespace

import numpy as np
import pytest
import zmq
from antennas import FLAGS, Antenna, as_dqe, branches, random_bits, run_on, spin, transmit
from common import run, unpack
from telemetry import (
    FRAME_KEYS,
    PCM,
    START,
    START_NS,
    TIME,
    encode,
    make_frames,
    pseudo_noise,
    read_dqe,
    read_lines,
    read_time_ns,
)

PAYLOAD = 4096
PACKET_BYTES = 6 + PAYLOAD // 8
PACKETS = 24
DATA = random_bits(np.random.default_rng(1), PACKETS * PAYLOAD)
OTHER_DATA = random_bits(np.random.default_rng(2), len(DATA))
FRAMES = make_frames(60, np.random.default_rng(3)).ravel()


@pytest.fixture
def decode(tmp_path):
    def run_decode(*streams, format=None, settings=()):
        flags = ["--format", format] if format else []
        return run_on(tmp_path, "decode", streams, *flags, settings=settings)

    return run_decode


def dqe(bits, fade=slice(0), payload=PAYLOAD, claimed=1e-6):
    """The payloads of the fade are noise, and say so."""
    rates = np.full(len(bits) // payload, claimed)
    rates[fade] = 0.5
    noise = np.repeat(rates == 0.5, payload) & OTHER_DATA[: len(rates) * payload]
    return as_dqe(bits[: len(noise)] ^ noise, rates, payload)


def ch10_packet(kind, sequence, count, word, data, channel=2):
    fields = (0xEB25, channel, 28 + len(data), 4 + len(data), 3, sequence % 256, 0, kind)
    head = struct.pack("<HHIIBBBB", *fields) + count.to_bytes(6, "little")
    return head + struct.pack("<HI", sum(struct.unpack("<11H", head)) % 65536, word) + data


def ch10(bits, channel=2, word=1 << 20):
    """A list of PCM packets, at a rate that no setup record gives."""
    rows = np.packbits(bits[: len(bits) // PAYLOAD * PAYLOAD]).view(">u2").astype("<u2")
    return [
        ch10_packet(PCM, number, round(number * PAYLOAD * 7.7), word, row.tobytes(), channel)
        for number, row in enumerate(rows.reshape(-1, PAYLOAD // 16))
    ]


def replaced(bits, first, end, value):
    return np.concatenate([bits[:first], np.broadcast_to(value, end - first), bits[end:]]).astype(
        np.uint8
    )


def without(bits, first, count):
    return np.delete(bits, slice(first, first + count))


def with_errors(bits, rate, seed):
    return bits ^ (np.random.default_rng(seed).random(len(bits)) < rate)


def wrong(output, sent=DATA):
    """The places of the wrong bits. A slip makes a flood of them."""
    return np.flatnonzero(unpack(output)[: len(sent)] != sent)


# One stream.


@pytest.mark.parametrize("code", ["nrz-m", "rnrz-l", "biphase-l"])
def test_gives_what_demod_gives(tmp_path, code):
    halves = 2 if "biphase" in code else 1

    capture = Antenna(14).receive(encode(1 - FRAMES, code), np.random.default_rng(4))
    line = [f"pcm.code={code}", "pcm.invert=true"]
    common = [*FRAME_KEYS, f"input.start_time={START}", "detector.backend=cpu"]
    formats = ["packed", "unpacked", "soft", "dqe", "ch10", "frames"]

    def write_all(name, verb, data, flags, settings):
        paths = {each: tmp_path / f"{name}-{each}" for each in formats}
        outputs = ["output.0.format=packed"]
        for position, (each, path) in enumerate(paths.items(), 1):
            outputs += [f"output.{position}.format={each}", f"output.{position}.file={path}"]
        run_on(tmp_path, verb, [data], *flags, settings=[*common, *settings, *outputs])
        return {each: path.read_bytes() for each, path in paths.items()}

    rate = f"--bit-rate={100_000 // halves}"
    direct = write_all("direct", "demod", capture, [*FLAGS[:2], rate], line)
    assert np.packbits(FRAMES[512:-512]).tobytes() in direct["frames"]
    for each in formats[:-1]:
        settings = line if each == "soft" else []
        again = write_all(each, "decode", direct[each], ["--format", each, rate], settings)
        assert again["frames"] == direct["frames"]
        assert again["packed"].startswith(direct["packed"])
        if each == "dqe":
            assert np.allclose(read_dqe(again[each])[0], read_dqe(direct[each])[0], 0.01, 0)
        elif each != "ch10":
            assert again[each] == direct[each]


@pytest.mark.parametrize("code", ["nrz-s", "rnrz-l", "biphase-m"])
def test_undoes_the_line_code_of_a_bit_synchroniser(decode, code):
    line = encode(pseudo_noise(20_000), code)
    _, report = decode(line, format="unpacked", settings=[f"pcm.code={code}", "pcm.bert=pn15"])
    bert = report["channels"][0]["bert"]
    assert bert["bits"] > 19_000 and bert["errors"] == 0


def test_ch10_brings_its_rate_and_time_through_a_pipe(decode):
    settings = ["output.format=ch10", "signal.bit_rate=20e3", f"input.start_time={START}"]
    recording, _ = decode(FRAMES, format="unpacked", settings=settings)
    sets = [f"--set={each}" for each in [*FRAME_KEYS, "output.format=frames-json"]]
    lines = read_lines(run("pcmfm", "decode", "-", "-o", "-", *sets, input=recording).stdout)
    times = [read_time_ns(line["time"]) - START_NS for line in lines]
    assert times == [number * 25_600_000 for number in range(60)]


def test_ch10_time_without_a_year_is_in_1970(decode):
    day_45 = ch10_packet(TIME, 0, 0, 0, bytes.fromhex("25 56 34 12 45 00 00 00"), channel=1)
    settings = [*FRAME_KEYS, "output.format=frames-json", "signal.bit_rate=1.3e6"]
    output, _ = decode(b"".join([day_45, *ch10(FRAMES)]), settings=settings)
    assert read_lines(output)[0]["time"] == "1970-02-14T12:34:56.250000000Z"


def spliced(first, end, new=b""):
    return dqe(DATA)[:first] + new + dqe(DATA)[end:]


def shifted(stream, first_bit, lost_bits):
    return np.packbits(without(unpack(stream), first_bit, lost_bits)).tobytes()


def joined(*payloads):
    parts = np.split(DATA, len(payloads))
    return b"".join(dqe(part, payload=size) for part, size in zip(parts, payloads, strict=True))


# Each has the stream, the payloads that may be wrong, and the bits that are counted as lost.
DAMAGED = {
    "short payloads": (joined(128), [], 0),
    "long payloads": (joined(16384), [], 0),
    "payloads that change": (joined(4096, 1024, 8192, 2048), [], 0),
    "an error in the second header": (spliced(PACKET_BYTES, PACKET_BYTES + 1, b"\xfb"), [], 0),
    "no second header": (spliced(PACKET_BYTES, PACKET_BYTES + 6, bytes(6)), [1], PAYLOAD),
    "no later header": (spliced(5 * PACKET_BYTES, 5 * PACKET_BYTES + 6, bytes(6)), [5], PAYLOAD),
    "bytes lost": (spliced(2700, 2800), [5], 800),
    "bytes gained": (spliced(2700, 2700, bytes(9)), [5], 0),
    "a bit lost": (shifted(dqe(DATA), 8 * 2700, 1), [5], 8),
    "a ch10 packet lost": (b"".join(ch10(DATA)[:5] + ch10(DATA)[7:]), [5, 6], 2 * PAYLOAD),
    "a ch10 packet twice": (b"".join(ch10(DATA)[:6] + ch10(DATA)[5:]), [], 0),
    "a ch10 header damaged": (
        b"".join([*ch10(DATA)[:5], b"\0" + ch10(DATA)[5][1:], *ch10(DATA)[6:]]),
        [5],
        PAYLOAD,
    ),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_does_not_slip_a_stream(decode, name):
    stream, spoilt, lost = DAMAGED[name]
    output, report = decode(stream)
    assert len(output) == len(DATA) // 8
    assert sorted(set(wrong(output) // PAYLOAD)) == spoilt
    assert report["input"]["lost_in_transit_samples"] == lost
    assert "warning" in report["log"] or not spoilt


@pytest.mark.parametrize(
    "stream", [shifted(dqe(DATA), 0, 803), b"".join(ch10(DATA))[101:]], ids=["dqe", "ch10"]
)
def test_a_stream_may_begin_and_end_within_a_packet(decode, stream):
    output, report = decode(stream[:-100])
    assert len(output) >= len(DATA[PAYLOAD:]) // 8 - 101
    assert np.packbits(DATA[PAYLOAD:]).tobytes().startswith(output)
    assert "header is missing" in report["log"]


def test_other_ch10_channels_are_named(decode):
    pairs = zip(ch10(DATA, channel=7), ch10(OTHER_DATA, channel=8), strict=True)
    output, report = decode(b"".join(first + second for first, second in pairs))
    assert not len(wrong(output)) and "only channel 7 was read" in report["log"]


@pytest.mark.parametrize(
    ("stream", "flags", "status", "complaint"),
    [
        (b"", [], 1, "is empty"),
        (bytes(DATA), [], 2, "does not tell its format"),
        (bytes(DATA), ["--format=dqe"], 1, "a DQE header is missing"),
        (bytes(DATA), ["--format=ch10"], 1, "a Chapter 10 header is missing"),
        (dqe(DATA), ["--format=unpacked"], 1, "neither 0 nor 1"),
        (dqe(DATA)[:5], ["--format=dqe"], 1, "ends before its first packet"),
        (b"".join(ch10(DATA, word=1 << 19)), [], 1, "not in throughput mode"),
        (dqe(DATA), ["--set=output.format=ch10"], 2, "give --bit-rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_complaint_names_the_cause(stream, flags, status, complaint):
    done = run("pcmfm", "decode", "-", "-o", "-", *flags, input=stream, status=status)
    assert complaint in done.stderr


# Several streams.


def fill(seed):
    """Frames in which only one word changes."""
    rng = np.random.default_rng(seed)
    frames = np.tile(make_frames(1, np.random.default_rng(0)), (len(DATA) // 512, 1))
    frames[:, 32:56] = rng.integers(0, 2, (len(frames), 24))
    return frames.ravel()


MIDDLE = 8 * PAYLOAD
EARLY, LATE = slice(7, 9), slice(18, 20)
MERGES = {
    "the second is ahead": lambda bits: [dqe(bits, LATE), dqe(bits[9001:])],
    "the second is behind, and inverted": lambda bits: [
        dqe(bits, LATE),
        dqe(1 - np.concatenate([OTHER_DATA[:9001], bits])[: len(bits)]),
    ],
    "the first begins late": lambda bits: [
        dqe(bits, slice(9)),
        dqe(bits, slice(11, None)),
    ],
    "the first ends early": lambda bits: [dqe(bits[:MIDDLE]), dqe(bits[100:])],
    "the first loses a packet": lambda bits: [
        dqe(without(bits, MIDDLE, PAYLOAD), claimed=1e-9),
        dqe(bits, LATE),
    ],
    "the second loses a packet": lambda bits: [
        dqe(bits, LATE),
        dqe(without(bits, MIDDLE, PAYLOAD), claimed=1e-9),
    ],
    "the first slips back in a fade": lambda bits: [
        dqe(np.insert(bits, MIDDLE, OTHER_DATA[:300]), EARLY, claimed=1e-9),
        dqe(bits, LATE),
    ],
    "dqe and ch10": lambda bits: [dqe(bits, EARLY), b"".join(ch10(bits[1234:]))],
}


@pytest.mark.parametrize("bits", [DATA, fill(1)], ids=["random", "fill"])
@pytest.mark.parametrize("name", MERGES)
def test_two_streams_cover_for_each_other(decode, name, bits):
    output, report = decode(*MERGES[name](bits))
    assert len(wrong(output, bits[:-PAYLOAD])) <= 12  # what it takes to notice a slip
    assert branches(report, "state") == ["used", "used"]


@pytest.mark.parametrize("bits", [DATA, fill(1)], ids=["random", "fill"])
def test_three_unrated_streams_vote_through_slips_and_noise(decode, bits):
    streams = [
        without(bits, 25_000, 1),
        replaced(bits, 40_000, 50_000, OTHER_DATA[:10_000])[77:],
        1 - np.insert(bits, 75_000, 1)[5000:],
    ]
    noisy = [with_errors(stream, 0.01, seed) for seed, stream in enumerate(streams)]
    output, report = decode(*noisy, format="unpacked")
    assert len(wrong(output, bits)) < 0.003 * len(bits)
    assert branches(report, "state") == ["used"] * 3


@pytest.mark.parametrize("first", [0, MIDDLE])
def test_an_unrated_stream_that_stands_still_is_passed_over(decode, first):
    output, _ = decode(replaced(DATA, first, 60_000, 0), DATA, format="unpacked")
    assert not len(wrong(output))


@pytest.mark.parametrize(("count", "rate", "claimed"), [(8, 0.1, 0.1), (3, 0.02, 1e-6)])
def test_many_poor_streams_make_a_good_one_even_if_they_overrate_themselves(
    decode, count, rate, claimed
):
    noisy = [with_errors(DATA[100 * index :], rate, index) for index in range(count)]
    output, report = decode(*(dqe(bits, claimed=claimed) for bits in noisy))
    assert len(wrong(output, DATA[:-PAYLOAD])) < rate / 10 * len(DATA)
    assert branches(report, "delay_bits") == [-100 * index for index in range(count)]


@pytest.mark.parametrize(("format", "turn_bits"), [("soft", 5000), ("dqe", 20_000), ("dqe", 10**5)])
def test_a_burst_of_errors_in_a_fade_is_not_taken_for_a_slip(tmp_path, decode, format, turn_bits):
    bits, captures = transmit(120_000, *(Antenna(13, gain=spin(turn_bits, at)) for at in (0, 0.25)))
    settings = ["detector.backend=cpu", f"output.format={format}"]
    streams = [run_on(tmp_path, "demod", [each], *FLAGS, settings=settings)[0] for each in captures]
    if format == "soft":
        llrs = [np.frombuffer(each, np.int8)[: len(bits) - 100] / 8 for each in streams]
    else:
        llrs = [
            np.repeat(np.log(1 / rates - 1), PAYLOAD) * (2.0 * np.ravel(payloads) - 1)
            for rates, payloads in map(read_dqe, streams)
        ]
    sent = bits[: len(bits) - 100]
    best_possible = np.count_nonzero((sum(llrs)[: len(sent)] > 0) != sent)
    assert len(wrong(decode(*streams, format=format)[0], sent)) <= 1.1 * best_possible + 15


def test_two_that_match_outvote_noise_that_claims_lock(decode):
    output, report = decode(dqe(OTHER_DATA, claimed=1e-12), dqe(DATA), dqe(DATA))
    assert not len(wrong(output))
    assert branches(report, "state") == ["different_data", "used", "used"]


@pytest.mark.parametrize(
    ("own", "other"), [(DATA, OTHER_DATA), (fill(1), fill(2))], ids=["", "fill"]
)
def test_different_data_is_named_and_never_mixed(decode, own, other):
    first = dqe(own, LATE, claimed=1e-4)
    output, report = decode(first, dqe(other))
    assert output == np.packbits(read_dqe(first)[1]).tobytes()
    assert "input b: left out, as different data" in report["log"]


def test_the_merge_does_not_depend_on_how_the_streams_are_cut(decode):
    """A payload is a block, and all claim the same."""
    streams = [with_errors(without(DATA, 30_000 * n, 500)[:81_920], 0.01, n) for n in range(3)]
    outputs = {
        decode(*(dqe(bits, payload=size, claimed=0.01) for bits in streams))[0]
        for size in (128, 16384)
    }
    assert len(outputs) == 1


# Live.

BIT_RATE = 100_000
LIVE = SimpleNamespace(settings=[f"signal.bit_rate={BIT_RATE}"])


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("format", "stream"),
    [("dqe", dqe(DATA)), ("ch10", b"".join(ch10(DATA))), ("soft", bytes(254 * DATA ^ 0x80))],
    ids=["dqe", "ch10", "soft"],
)
def test_the_daemon_takes_a_stream_that_is_cut_anywhere(station, format, stream):
    station.start(LIVE, f"input.format={format}", "input.socket=pull")
    sender = station.open_sender("pull")
    for at in range(0, len(stream), 333):
        sender.send(stream[at : at + 333])
    status = station.wait_for_bits(len(DATA))
    assert status["input"]["samples"] == len(DATA) and status["channels"][0]["locked"]
    assert station.stop() == np.packbits(DATA).tobytes()


@pytest.mark.threaded
def test_a_sender_that_restarts_rejoins_without_a_slip(station):
    station.head += (
        'inputs = ( {{ name = "a"; endpoint = "{a}"; }}, {{ name = "b"; endpoint = "{b}"; }} );'
    )
    station.endpoints |= {name: station.sockets.endpoint(name) for name in "ab"}
    station.start(LIVE, "input.format=dqe", "input.buffer_ms=5000")
    bits = random_bits(np.random.default_rng(5), 150 * 1024)
    packets = np.frombuffer(as_dqe(bits, np.full(150, 1e-6), 1024), np.uint8).reshape(150, -1)

    def connect(name):
        sender = station.sockets.open(zmq.XPUB)
        sender.bind(station.endpoints[name])
        sender.recv()
        return sender

    def send(senders, first, end):
        for packet in packets[first:end]:
            for sender in senders:
                sender.send(packet.tobytes())
            time.sleep(1024 / BIT_RATE)

    first, second = connect("a"), connect("b")
    send([first, second], 0, 30)
    station.wait_for_samples(30 * 1024)
    first.close()
    send([second], 30, 70)
    first = connect("a")
    send([first, second], 70, 130)
    send([first], 130, 150)
    status = station.wait_for_bits(len(bits))
    assert status["inputs"][0]["restarts"] == 1
    assert station.stop() == np.packbits(bits).tobytes()
