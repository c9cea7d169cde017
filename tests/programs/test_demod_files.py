"""Which files the verbs write, and which they keep."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from common import PATIENCE_S, as_sets, command, count_errors, run, unpack
from headers import blue, meta_header, sdriq, ziq
from rig import demodulate, generate, wait_until
from test_headers import UNREADABLE
from test_sigmf import AS_FRAMES, FRAMES, PAIR, metadata, tar, write_pair
from test_wav import wav

ON_CPU = "--set=detector.backend=cpu"
RECORDINGS = {
    "a.CF32": b"samples",
    "a.iq": b"samples",
    "a.sigmf-meta": metadata(),
    "gqrx_20250314_123456_2250500000_10000000_fc.raw": b"samples",
    "capture_2250500000Hz_10Msps.raw": b"samples",
    "a_2.4Msps": b"samples",
    "g001_433.92M_250k.BIN": b"samples",
    "a.cf64": b"samples",
    "a.cu16_le": b"samples",
    "a.sc32": b"samples",
    "a.c10": b"packets",
    "wav": wav(bytes(400)),
    "tar": tar(PAIR),
    "ziq": ziq(bytes(400), is_compressed=True),
    "sdriq": sdriq(bytes(400)),
    "blue": blue(bytes(400)),
    "meta": meta_header(400) + bytes(400),
    "ch10": UNREADABLE["a Chapter 10 recording"],
}


@pytest.fixture
def demod(tmp_path, capture):
    def run_demod(*words, source=capture.path, **options):
        return run(
            "pcmfm", "demod", source, *capture.flags, ON_CPU, *words, cwd=tmp_path, **options
        )

    return run_demod


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_replaced_only_by_force(tmp_path, demod, name):
    (tmp_path / name).write_bytes(RECORDINGS[name])
    (tmp_path / "link").symlink_to(name)
    for output in (name, "link"):
        assert "or --force" in demod("-o", output, "--set=output.format=ch10", status=2).stderr
    assert (tmp_path / name).read_bytes() == RECORDINGS[name]
    demod("-o", name, "--set=output.format=ch10", "--force")
    assert (tmp_path / name).stat().st_size > 2500


@pytest.mark.parametrize(
    "words",
    [
        "demod -o out --report a.dat",
        "demod -o out --set output.1.file=a.dat",
        "gen --bits 8 -o a.dat",
        "gen --bits 8 -o out --save-bits a.dat",
    ],
)
def test_every_file_of_every_verb_is_guarded(tmp_path, capture, words):
    (tmp_path / "a.dat").write_bytes(bytes(400))
    (tmp_path / "a.dat.hdr").write_bytes(meta_header(400))
    flags = [*words.split(), *capture.flags, *([capture.path] if "demod" in words else [])]
    assert "File Meta Sink" in run("pcmfm", *flags, status=2, cwd=tmp_path).stderr
    assert sorted(os.listdir(tmp_path)) == ["a.dat", "a.dat.hdr"]
    run("pcmfm", *flags, "--force", cwd=tmp_path)
    assert (tmp_path / "a.dat").read_bytes() != bytes(400)


def test_the_dataset_of_any_metadata_in_its_folder_is_kept(tmp_path, demod):
    required = [{"name": "unknown", "version": "1", "optional": False}]
    meta = {"global": {"core:dataset": "DS.bin", "core:extensions": required}}
    (tmp_path / "other.sigmf-meta").write_text(json.dumps(meta))
    os.mkfifo(tmp_path / "pipe.sigmf-meta")
    for name in ("ds.bin", "other.bin"):
        (tmp_path / name).write_bytes(b"samples")
    assert "dataset of a SigMF recording" in demod("-o", "ds.bin", status=2).stderr
    demod("-o", "other.bin")


@pytest.mark.parametrize("name", ["a_2250MHz_10Msps.bits", "a_10Msps.cf32.json", "a_2M.bin"])
def test_other_outputs_and_empty_files_are_replaced(tmp_path, capture, demod, name):
    (tmp_path / name).write_bytes(bytes(9999))
    (tmp_path / "a.cf32").touch()
    (tmp_path / "a.json").write_text('{"version": "0"}')
    demod("-o", name, "--set=output.1.file=a.cf32", "--report=a.json")
    assert (tmp_path / name).read_bytes() == demodulate(capture)[0]


@pytest.mark.parametrize("words", ["-o a.conf", "-o out --set output.1.file=in"])
def test_force_spares_the_inputs(tmp_path, demod, words):
    (tmp_path / "in").write_bytes(bytes(400))
    (tmp_path / "a.conf").write_text("# nothing")
    done = demod(*words.split(), "--config=a.conf", "--force", source="in", status=2)
    assert "also an input" in done.stderr


def test_a_run_that_never_begins_changes_no_file(tmp_path, demod):
    (tmp_path / "kept").write_text("earlier work")
    demod("-o", "kept", "--report=new", "--start=1", source="-", input=bytes(400), status=1)
    demod("-o", "new", "--report=absent/r", status=1)
    assert os.listdir(tmp_path) == ["kept"] and (tmp_path / "kept").read_text() == "earlier work"


@pytest.mark.parametrize("verb", ["demod", "gen"])
def test_a_signal_before_the_first_sample_changes_no_file(tmp_path, capture, sockets, spawn, verb):
    words = {
        "demod": ["-", "-o", "new", "--start=1"],
        "gen": ["--endpoint", sockets.endpoint("nobody"), "--save-bits", "new"],
    }
    words = command("pcmfm", verb, *words[verb], *capture.flags)
    process = spawn(words, stdin=subprocess.PIPE, cwd=tmp_path, bufsize=0)
    process.stdin.write(bytes(400))
    wait_until((tmp_path / "new").exists)
    process.terminate()
    assert process.wait(PATIENCE_S) == 0 and not os.listdir(tmp_path)


def test_files_that_set_names_are_written_and_a_configurations_are_not(tmp_path, capture, demod):
    (tmp_path / "a.conf").write_text(
        'output = ({ file = "first"; }, { file = "second"; format = "frames"; },'
        ' { endpoint = "ipc://third"; format = "soft"; });'
    )
    keys = ["output.0.file=again", "output.2.file={channel}.soft"]
    done = demod("-o", "out", "--config=a.conf", "--report=-", *as_sets(keys))
    written = {
        output["destination"]: output["bytes"]
        for output in json.loads(done.stdout)["channels"][0]["outputs"]
    }
    assert written == {"out": 2500, "again": 2500, "main.soft": 20_000}
    assert set(os.listdir(tmp_path)) == {"a.conf", *written}
    assert (tmp_path / "main.soft").read_bytes() == demodulate(capture, "output.format=soft")[0]
    assert "leaving output.1 to the daemon" in done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-o a.ch10", "a name for Chapter 10"),
        ("-o a.C10 --set output.format=soft", "a name for Chapter 10"),
        ("-o a --report b.ch10", "a name for Chapter 10"),
        ("-o a --set output.1.file=b.ch10", "a name for Chapter 10"),
        ("-o a --set output.1.file=a", "the same file"),
        ("-o a --set output.1.file=b --set output.1.format=frames", "needs pcm.sync_pattern"),
        ("-o a --set input.record=b", "only the daemon"),
        ("-o a --set output.rollover_s=1", "only the daemon"),
        ("-o a --set output.1.file=b --set output.1.rollover_s=1", "only the daemon"),
    ],
)
def test_a_file_that_cannot_be_as_asked_is_refused(tmp_path, demod, words, complaint):
    assert complaint in demod(*words.split(), status=2).stderr
    assert not os.listdir(tmp_path)


def test_utc_is_the_time_where_the_part_begins(tmp_path, demod):
    flags = ["--set=input.start_time=2025-03-14T12:34:56.95Z", "--start=0.1"]
    demod("-o", "{utc}.bits", "--report={utc}.json", *flags)
    assert sorted(os.listdir(tmp_path)) == ["20250314T123457Z.bits", "20250314T123457Z.json"]


def test_no_frame_is_a_failure_only_if_frames_were_asked_for(tmp_path, demod):
    done = demod("-o", "out", "--report=r.json", *AS_FRAMES, status=1)
    assert "no frames were found" in done.stderr and "gave none" in done.stderr
    assert json.loads((tmp_path / "r.json").read_text())["channels"][0]["bits"] == 20_000
    demod("-o", "out", *AS_FRAMES, "--set=output.format=packed")
    demod("-o", "out", *AS_FRAMES, source=generate(tmp_path, **FRAMES).path)


@pytest.fixture
def gapped(tmp_path, capture):
    """Three seconds are lost in the middle."""
    captures = [
        {"sample_start": 0, "datetime": "2025-03-14T12:00:00Z"},
        {"sample_start": 100_000, "global_index": 3_100_000},
    ]
    return write_pair(tmp_path, capture.path.read_bytes(), captures)


def test_a_long_loss_begins_a_new_file_and_takes_no_others_name(tmp_path, capture, demod, gapped):
    (tmp_path / "b-001.bits").write_text("earlier work")
    keys = ["output.1.file={utc}.soft", "output.1.format=soft"]
    keys += ["output.2.file=b.ch10", "output.2.format=ch10"]
    done = demod("-o", "b.bits", *as_sets(keys), source=gapped)
    written = {path.name for path in tmp_path.iterdir() if "sigmf" not in path.name}
    softs = {"20250314T120000Z.soft", "20250314T120003Z.soft"}
    assert written == {"b.bits", "b-001.bits", "b-002.bits", "b.ch10", *softs}
    assert (tmp_path / "b-001.bits").read_text() == "earlier work"
    assert "b-002.bits begins at sample " in done.stderr
    before, after = (unpack((tmp_path / name).read_bytes()) for name in ("b.bits", "b-002.bits"))
    assert np.array_equal(before[:9990], capture.sent[:9990]) and not before[10_010:].any()
    assert count_errors(capture.sent[10_000:], after) == 0


def test_a_long_loss_on_standard_output_is_logged_with_its_place(demod, gapped):
    done = demod("-o", "-", "--set=output.format=unpacked", source=gapped)
    place = re.search(r"its byte (\d+) begins at sample (\d+), at 2025-03-14T12:00:03", done.stderr)
    assert int(place[1]) == pytest.approx(110_000, abs=1)
    assert int(place[2]) == pytest.approx(3_100_000, abs=10)
