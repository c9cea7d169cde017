"""Files that GNU Radio's own File Meta Sink has written."""

import json

import numpy as np
import pmt
import pytest
from common import run, unpack
from gnuradio import blocks, gr
from rig import generate

NOON_S = 1_741_953_600


def tag(item, key, value):
    return gr.tag_utils.python_to_tag((item, pmt.intern(key), value, pmt.PMT_F))


def rx_time(item, fraction_s):
    return tag(item, "rx_time", pmt.make_tuple(pmt.from_uint64(NOON_S), pmt.to_pmt(fraction_s)))


def record_and_receive(path, samples, tags, rate_hz, relative_rate, is_detached):
    source = blocks.vector_source_c(samples, False, 1, tags)
    rates, kind = (rate_hz, relative_rate), (blocks.GR_FILE_FLOAT, True)
    sink = blocks.file_meta_sink(8, str(path), *rates, *kind, 25_000, pmt.make_dict(), is_detached)
    graph = gr.top_block()
    graph.connect(source, sink)
    graph.run()
    sink.close()
    report = path.with_name("r.json")
    flags = ["-o", "-", "--bit-rate=100k", "--report", report]
    flags += ["--set=signal.frequency=100M"] if tags else []
    done = run("pcmfm", "demod", path, *flags)
    return done, json.loads(report.read_text())["input"]


@pytest.mark.parametrize("is_detached", [False, True])
def test_a_radios_tags_give_the_time_an_overflow_and_a_retuning(tmp_path, is_detached):
    capture = generate(tmp_path, format="cf32")
    samples = np.fromfile(capture.path, "c8")
    samples[60_000:] *= np.exp(-0.6j * np.pi * np.arange(140_000))
    tags = [rx_time(0, 0.25), tag(0, "rx_rate", pmt.to_pmt(4e6)), rx_time(120_000, 0.373)]
    tags += [tag(item, "rx_freq", pmt.to_pmt(hz)) for item, hz in ((0, 1e8), (60_000, 1.003e8))]
    kept = np.r_[samples[:120_000], samples[123_000:]]
    done, counted = record_and_receive(tmp_path / "a.dat", kept, tags, 1, 0.25, is_detached)
    assert (counted["samples"], counted["lost_in_transit_samples"]) == (len(kept), 3000)
    assert "centre 100000000 Hz, time 2025-03-14T12:00:00.250000000Z" in done.stderr
    wrong = np.flatnonzero(unpack(done.stdout)[:19_990] != capture.sent[:19_990])
    assert np.count_nonzero((wrong < 11_990) | (wrong > 12_310)) < 10


@pytest.mark.parametrize("relative_rate", [1, 0.25])
def test_without_tags_the_sinks_own_rate_counts(tmp_path, relative_rate):
    capture = generate(tmp_path, format="cf32")
    samples = np.fromfile(capture.path, "c8")
    rates = (1e6 / relative_rate, relative_rate)
    done, counted = record_and_receive(tmp_path / "a.dat", samples, [], *rates, False)
    assert counted["lost_in_transit_samples"] == 0
    assert np.array_equal(unpack(done.stdout)[8:19_990], capture.sent[8:19_990])
