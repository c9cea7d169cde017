"""`pcm` and lists of outputs in the configuration, and the generator's flags for them."""

import pytest
from common import run
from rig import printed_values

GOOD = """\
input = { endpoint = "tcp://127.0.0.1:5555"; format = "ci16"; sample_rate = 56e6; };
signal = { bit_rate = 2e6; };
pcm = { code = "RNRZ-L"; sync_pattern = "FE6B2840"; frame_bits = 1024; };
output = ( { endpoint = "tcp://127.0.0.1:5556"; header = true; },
           { endpoint = "udp://127.0.0.1:5556"; format = "frames"; },
           { file = "{channel}-{utc}.ch10"; format = "ch10"; rollover_s = 60; } );
"""


def test_a_list_reads_back_the_same(check):
    printed = check(GOOD, "input.start_time=2025-03-14 13:34:56.5+01:00")
    assert printed_values(printed, "format") == ["ci16", "packed", "frames", "ch10"]
    assert printed_values(printed, "start_time") == ["2025-03-14T12:34:56.500000000Z"]
    lengths = [
        printed_values(printed, key) for key in ("sync_bits", "search_errors", "lock_errors")
    ]
    assert lengths == [["32"], ["3"], ["5"]]
    assert check(printed) == printed


@pytest.mark.parametrize("pattern", ["0xFE6B2840", "0xFE6B2840L", "fe6b2840", '"FE6B 2840"'])
def test_other_spellings_of_a_pattern_mean_the_same(check, pattern):
    assert check(GOOD.replace('"FE6B2840"', pattern)) == check(GOOD)


@pytest.mark.parametrize(
    ("settings", "member", "expected"),
    [
        ("output.2.format=dqe", "format", "ci16 packed frames dqe"),
        ("output.3.file=more output.3.format=soft", "format", "ci16 packed frames ch10 soft"),
        ("output.1.file=frames", "file", "none frames {channel}-{utc}.ch10"),
        ("pcm.sync_pattern=00EB90", "sync_bits", "24"),
        ("pcm.sync_pattern=1F74E9498 pcm.sync_bits=33", "sync_pattern", "1F74E9498"),
        ("pcm.code=biphase-m signal.remove_dc=true", "remove_dc", "true"),
        ("pcm.lock_errors=1", "search_errors", "1"),
        ("pcm.search_errors=7", "lock_errors", "7"),
        ("output.1.format=soft pcm.sync_pattern=none", "frame_bits", "none"),
    ],
)
def test_an_override(check, settings, member, expected):
    assert printed_values(check(GOOD, *settings.split()), member) == expected.split()


def test_a_channel_with_its_own_pattern_does_not_inherit_the_length(check):
    text = GOOD.partition("output")[0].replace("frame_bits", "sync_bits = 33; frame_bits")
    text += """channels = ( { name = "a"; output = { file = "{channel}"; }; },
        { name = "b"; pcm = { sync_pattern = "EB90"; }; output = { file = "{channel}"; }; } );"""
    assert printed_values(check(text), "sync_bits") == ["33", "16"]
    complaint = check(text.replace("{channel}", "both"), status=2)
    assert "channels.b.output.file: is the same as channels.a.output.file" in complaint


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            'sync_pattern = "FE6B2840"; frame_bits = 1024;',
            "",
            "5: output.1.format: frames needs pcm.",
        ),
        ('sync_pattern = "FE6B2840";', "", "3: pcm.sync_pattern: is missing"),
        ("frame_bits = 1024;", "", "3: pcm.frame_bits: is missing; expected 33 to 16384"),
        ("1024", "32", "3: pcm.frame_bits: leaves no room"),
        ("1024", "16385", "3: pcm.frame_bits"),
        ("FE6B2840", "FE6B284G", "expected hexadecimal digits"),
        ("FE6B2840", "EB9", "3 digits are 12 bits; expected 16 to 33"),
        ("FE6B2840", "1F74E9498", "9 digits are 36 bits"),
        ("1024;", "1024; sync_bits = 31;", "3: pcm.sync_pattern: does not fit"),
        ("1024;", "1024; lock_errors = 16;", "3: pcm.lock_errors: 16 are too many"),
        ("1024;", "1024; lock_errors = 1; search_errors = 2;", "stricter than pcm.search_errors"),
        (
            '2e6; };\npcm = { code = "RNRZ-L"',
            '12e6; };\npcm = { code = "biphase-l"',
            "expected 5 to",
        ),
        ('"frames";', '"frames"; header = true;', "5: output.1.header: needs a ZeroMQ endpoint"),
        ("60;", "60; header = true;", "6: output.2.header: needs a ZeroMQ endpoint"),
        ("true;", "true; rollover_s = 5;", "4: output.0.rollover_s: needs output.file"),
        ("true;", 'true; file = "a";', "4: output.0.file: stands beside output.endpoint"),
        ("true;", "true; dqe_bits = 1025;", "4: output.0.dqe_bits"),
        (
            "true;",
            "true; formt = 1;",
            "4: output.0.formt: unknown key; the nearest is output.format",
        ),
        ("{channel}-{utc}.ch10", "flights/", "6: output.2.file: names no file"),
        ("{channel}-{utc}.ch10", "-", "6: output.2.file: names no file"),
        ("{utc}", "{time}", "6: output.2.file: has an unknown mark"),
        ("{utc}", "{utc}/a", "6: output.2.file: folders are not created"),
        ("udp://127.0.0.1", "udp://*", "5: output.1.endpoint: cannot send to"),
        (
            "udp:",
            "tcp:",
            "5: output.1.endpoint: tcp://127.0.0.1:5556 clashes with output.0.endpoint",
        ),
        ("tcp://127.0.0.1:5555", "udp://127.0.0.1:5555", "1: input.endpoint"),
        (" } );", " }, {} );", "6: output.3.endpoint: is missing"),
        (" } );", ' }, "a" );', "output.3: expected a group"),
        (" } );", " }" + ", {}" * 6 + " );", "6: output.8: there are too many outputs"),
        ("56e6;", '56e6; start_time = "today";', "1: input.start_time"),
    ],
)
def test_what_cannot_work_is_refused_with_its_line(check, old, new, complaint):
    assert old in GOOD
    assert complaint in check(GOOD.replace(old, new), status=2)


def test_demod_takes_the_first_output_and_writes_nowhere_else(tmp_path, capture):
    (tmp_path / "a.conf").write_text(GOOD.replace("header = true", 'format = "unpacked"'))
    words = ["pcmfm", "demod", capture.path, "-o", "out", "--config=a.conf", *capture.flags]
    run(*words, cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.conf", "out"]
    assert (tmp_path / "out").stat().st_size == len(capture.sent)
    no_frames = ["--set=pcm.sync_pattern=none", "--set=output.format=frames"]
    assert "frames needs pcm.sync_pattern" in run(*words, *no_frames, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--frame-bits=512", "--sync-pattern: is missing"),
        ("--sync-pattern=EB90", "--frame-bits: is missing"),
        ("--code=biphase-l --bit-rate=15M", "a quarter of the sample rate"),
    ],
)
def test_the_generator_refuses_the_same(flags, complaint):
    assert complaint in run("pcmfm", "gen", "-o", "-", "--bits=8", *flags.split(), status=2).stderr
