"""Many narrow links behind the shared channelizer: each must come out as it does alone."""

import json
import signal
from dataclasses import dataclass

import numpy as np
import pytest
from common import as_sets, count_errors, run, unpack
from rig import wait_until
from tags import double, header, tag
from transmitter import Transmitter, transmit

pytestmark = pytest.mark.threaded
SAMPLE_RATE, BIT_RATE, BITS = 2.8e6, 5e3, 2400
SAMPLES_PER_BIT = round(SAMPLE_RATE / BIT_RATE)
CENTRE_HZ = 2250e6
SHARED = "behind a shared channelizer"
NOISE_LEVEL = 0.02


@dataclass(frozen=True)
class Link:
    offset_hz: float  # where the channel is told to look
    off_by_hz: float = 300
    mod_index: float = 0.7
    ebn0_db: float = 15
    keys: str = ""


LINKS = {
    "at_dc": Link(0),
    "beside_dc": Link(-9e3 * 7),
    "weak": Link(400e3),
    "strong": Link(420e3, ebn0_db=35),
    "wide_index": Link(-700e3, mod_index=6, ebn0_db=18),
    "searched": Link(900e3, off_by_hz=-37e3, keys="search_range = 40e3;"),
    "stated": Link(-300e3, keys="mod_index = 0.7;"),
    "edge": Link(-1390e3),
}
# These only make sure that a channelizer is worth its cost.
MORE = {f"more{n}": Link(420e3, keys="mod_index = 0.7;") for n in range(7)}
TONE_HZ = -302e3


class Band:
    settings = ()

    def __init__(self):
        rng = np.random.default_rng(1)
        count = (BITS - 1) * SAMPLES_PER_BIT
        self.samples = rng.standard_normal(2 * count, np.float32).view(np.complex64) * 0.5**0.5
        self.sent = {}
        for name, link in LINKS.items():
            carrier = (link.offset_hz + link.off_by_hz) / BIT_RATE
            transmitter = Transmitter(BITS, link.ebn0_db, mod_index=link.mod_index, carrier=carrier)
            self.sent[name], samples = transmit(transmitter, SAMPLES_PER_BIT, rng)
            self.samples += samples[:count]
        self.samples += 0.8 + 0.5 * np.exp(2j * np.pi * TONE_HZ / SAMPLE_RATE * np.arange(count))
        self.samples[5000 :: 150 * SAMPLES_PER_BIT + 7] += 1000  # each outweighs a bit 50 times
        self.samples *= NOISE_LEVEL

    def errors(self, name, packed):
        return count_errors(self.sent[name], unpack(packed))


@pytest.fixture(scope="module")
def band():
    return Band()


def configuration(folder, links):
    each = [
        f'{{ name = "{name}"; signal = {{ frequency = {CENTRE_HZ + link.offset_hz}; {link.keys} }};'
        f'  output = {{ file = "{folder}/{name}.bits"; }}; }}'
        for name, link in links.items()
    ]
    return f"signal = {{ bit_rate = {BIT_RATE}; }}; channels = ({', '.join(each)});"


INPUT = [
    f"input.sample_rate={SAMPLE_RATE}",
    f"input.center_frequency={CENTRE_HZ}",
    "input.format=cf32",
]


def demod(folder, samples, links, *settings, flags=()):
    """From a pipe. Returns the report, and each channel's output."""
    (folder / "a.conf").write_text(configuration(folder, links))
    words = ["demod", "-", "--config=a.conf", "-o", "{channel}.out", "--report=r.json", *flags]
    words += as_sets([*INPUT, "detector.backend=cpu", *settings])
    done = run("pcmfm", *words, cwd=folder, input=samples.tobytes())
    assert done.stderr.count(SHARED) == (len(links) if len(links) > 1 else 0)
    outputs = {name: (folder / f"{name}.out").read_bytes() for name in links}
    return json.loads((folder / "r.json").read_text()), outputs


@pytest.mark.heavy
def test_every_kind_of_link_is_received_and_shown_at_its_place(tmp_path, band):
    samples = 1j * band.samples.conj()
    report, outputs = demod(tmp_path, samples, LINKS, "input.swap_iq=true")

    level_dbfs = 10 * np.log10(np.mean(abs(samples) ** 2))
    assert report["input"]["level_dbfs"] == pytest.approx(level_dbfs, abs=0.06)
    shown = {channel["name"]: channel for channel in report["channels"]}
    for name, link in LINKS.items():
        # The DC offset is not known for the first 32 bits.
        assert band.errors(name, outputs[name]) <= (40 if name == "at_dc" else 6), name
        carrier_hz = link.offset_hz + link.off_by_hz
        assert shown[name]["frequency_offset_hz"] == pytest.approx(carrier_hz, abs=30), name
    assert shown["weak"]["blanker"]["bits"] > 0
    assert not shown["at_dc"]["notch"]["tones"]
    assert shown["stated"]["notch"]["tones"][0]["frequency_offset_hz"] == pytest.approx(
        TONE_HZ, abs=20
    )


def test_the_soft_bits_are_those_of_a_channel_alone_on_any_threads(tmp_path, band):
    samples, soft = band.samples[: 400 * SAMPLES_PER_BIT], "channels.edge.output.format=soft"
    links = {"edge": LINKS["edge"]}
    alone, one, three = (
        np.frombuffer(
            demod(tmp_path, samples, each, soft, flags=[f"--threads={threads}"])[1]["edge"], np.int8
        )
        for each, threads in [(links, 1), (links | MORE, 1), (links | MORE, 3)]
    )
    assert np.array_equal(one, three)
    assert len(one) == len(alone) and np.corrcoef(one, alone)[0, 1] > 0.99


class Live:
    """The daemon, and a radio that sends it the band in parts."""

    def __init__(self, station, band, links, *settings, **options):
        self.station, self.samples, self.next = station, band.samples, 0
        station.channels = configuration(station.folder, links)
        station.launch(band, *INPUT, "input.socket=pull", *settings, **options)
        self.sender = station.open_sender("pull")

    def send_until(self, bit, tuned_hz=0):
        end = min(round(bit * SAMPLES_PER_BIT), len(self.samples))
        shift = np.exp(-2j * np.pi * tuned_hz / SAMPLE_RATE * np.arange(self.next, end))
        tags = [tag(self.next, "rx_freq", double(CENTRE_HZ + tuned_hz))]
        samples = (self.samples[self.next : end] * shift).astype(np.complex64)
        self.sender.send(header(self.next, tags) + samples.tobytes())
        self.next = end

    def text(self, links):
        head = self.station.head.format(**self.station.endpoints)
        return head + configuration(self.station.folder, links)

    def wait_for_bits(self, name, bits):
        def has_them(status):
            return any(each["name"] == name and each["bits"] >= bits for each in status["channels"])

        return self.station.wait_for_status(has_them)

    def stop(self):
        self.station.process.terminate()
        assert self.station.process.wait() == 0, self.station.log
        return {path.stem: path.read_bytes() for path in self.station.folder.glob("*.bits")}


@pytest.mark.heavy
def test_a_pause_a_loss_and_a_retuning_keep_the_count_and_the_places(station, band):
    links = {name: LINKS[name] for name in ("weak", "stated")} | MORE
    frames = f"channels.weak.output.1.endpoint={station.endpoints['output']}"
    more = [f"channels.weak.output.1.{key}" for key in ("header=true", "format=unpacked")]
    live = Live(station, band, links, frames, *more)
    subscriber = station.subscribe(station.endpoints["output"])
    live.send_until(300.37)
    live.wait_for_bits("weak", 299)
    live.send_until(600.5)
    live.next += 40 * SAMPLES_PER_BIT + 3
    live.send_until(900.1)
    live.send_until(BITS, tuned_hz=-123e3)
    status = live.wait_for_bits("weak", BITS - 3)
    outputs = live.stop()

    assert SHARED in station.log
    assert (
        420e3 < status["channels"][0]["frequency_offset_hz"] < 523.4e3
    )  # a mean, over the retuning
    assert band.errors("weak", outputs["weak"]) <= 30
    assert abs(8 * len(outputs["stated"]) - BITS) <= 8
    starts = []
    while subscriber.poll(0):
        head = json.loads(subscriber.recv_multipart()[0])
        starts.append(head["first_sample"] / SAMPLES_PER_BIT - head["first_bit"])
    assert len(starts) > 1 and np.allclose(starts, 0, atol=0.2)


@pytest.mark.heavy
def test_a_reload_ends_and_adds_channels_and_leaves_the_others(station, band):
    first = {name: LINKS[name] for name in ("edge", "weak")} | MORE
    second = {name: LINKS[name] for name in ("weak", "strong")} | MORE
    live = Live(station, band, first)
    station.config.write_text(live.text(second))
    live.send_until(1200.1)
    station.wait_for_samples(live.next)
    station.process.send_signal(signal.SIGHUP)  # before a pause can flush them
    station.wait_for_log("reloaded")
    live.send_until(BITS)
    live.wait_for_bits("weak", BITS - 3)
    live.wait_for_bits("strong", BITS - 1203)
    outputs = live.stop()

    assert band.errors("weak", outputs["weak"]) <= 6
    assert len(outputs["edge"]) == 1200 / 8
    assert count_errors(band.sent["edge"][:1200], unpack(outputs["edge"])) <= 3
    assert count_errors(band.sent["strong"][1200:], unpack(outputs["strong"])) <= 3


@pytest.mark.emulated
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_a_channelizer_takes_over_from_a_gpu(station, band, gpu_fault):
    (environment, trigger), links = gpu_fault, {"weak": LINKS["weak"]} | MORE
    live = Live(station, band, links, "detector.backend=auto", env=environment)
    trigger.touch()
    live.send_until(100.3)
    wait_until(lambda: station.status()["backend"] == "cpu")
    live.send_until(BITS)
    status = live.wait_for_bits("weak", BITS - 3)
    assert len({channel["load"] for channel in status["channels"]}) < len(links) / 2  # one pipeline
    assert band.errors("weak", live.stop()["weak"]) <= 70
