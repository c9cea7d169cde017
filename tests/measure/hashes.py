"""Prints a hash of the receiver's output for each seeded link and each path through the receiver.

A change that only moves or renames code must leave every line as it was. The hashes depend on the
compiler and the processor, so compare two builds on one machine. The arguments choose the paths
whose names begin with them; without any, it takes all that this build and this machine can run.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from common import as_flags, as_sets, command, run
from scene import BIT_RATE_HZ, Scene, search_range
from transmitter import Fill, Transmitter
from trials import IMPAIRED, MISFITS, send_bursts

BITS = 40_000
FORMATS = ("soft", "dqe", "packed")
FRAMES = ("pcm.sync_pattern=FE6B2840", "pcm.frame_bits=1024")
PATHS = {
    f"{name} {resampler} {detector}": (
        setting,
        f"resampler.kind={resampler}",
        f"detector.kind={detector}",
    )
    for name, setting in {
        **{simd: f"detector.simd={simd}" for simd in ("plain", "avx2", "avx512")},
        "cuda": "detector.backend=cuda",
    }.items()
    for resampler in ("liquid", "fused")
    for detector in ("msd", "trellis")
}


@dataclass(frozen=True)
class Capture:
    name: str
    samples: bytes
    samples_per_bit: float
    settings: tuple[str, ...] = ()
    sample_format: str = "cf32"


def of_scene(name: str, scene: Scene, *settings: str) -> Capture:
    return Capture(name, scene.samples.tobytes(), scene.samples_per_bit, settings)


def generated(name: str, flags: str, *settings: str, sample_format: str = "ci16") -> Capture:
    """By `pcmfm gen`, so the generator is pinned too."""
    rates = as_flags(format=sample_format, sample_rate=28 * BIT_RATE_HZ, bit_rate=BIT_RATE_HZ)
    samples = run("pcmfm", "gen", "-o", "-", f"--bits={BITS}", *rates, *flags.split()).stdout
    return Capture(name, samples, 28, settings, sample_format)


def captures() -> Iterator[Capture]:
    frames = "--sync-pattern=FE6B2840 --frame-bits=1024"
    yield generated(
        "frames", f"--ebn0=7 --code=rnrz-l --data=pn15 {frames}", "pcm.code=rnrz-l", *FRAMES
    )
    yield generated("bert", "--ebn0=5 --code=nrz-m --data=pn15", "pcm.code=nrz-m", "pcm.bert=pn15")
    yield generated("biphase", "--ebn0=10 --code=biphase-l", "pcm.code=biphase-l")
    yield generated("weak", "--ebn0=3 --frequency-offset=31k --clock-ppm=900", sample_format="cu8")
    yield generated("multipath", "--ebn0=15 --echo=0.8,1.5,90,1", "equalizer.enabled=true")

    for name, trial in {
        "wide-search": IMPAIRED["Doppler of 3e-5 a bit, searching 4"],
        "dc": IMPAIRED["DC 10 dB above the signal"],
        "runs": IMPAIRED["Runs of 500 equal bits"],
    }.items():
        yield of_scene(name, trial.stage(BITS, 9, seed=1)[0], *trial.settings)

    scene = Scene(seed=2)
    for misfit in ("Vibration, 0.1 at 0.013", "Phase noise, 15 degrees"):
        scene.send(replace(MISFITS[misfit], bits=BITS // 2))
    yield of_scene("unsteady", scene)

    scene = Scene(seed=3)
    scene.send(Transmitter(bits=BITS, ebn0_db=11, data=Fill("0", 96, 1024)))
    scene.fade(20_000, 3000)
    yield of_scene("fill-and-fade", scene, *FRAMES)

    scene = Scene(seed=4)
    send_bursts(scene, count=6, bits=2000, reach=1.5)
    scene.append(np.zeros(20_000, np.complex64))
    yield of_scene("bursts", scene, search_range(2))


def hash_outputs(capture: Capture, settings: tuple[str, ...]) -> str:
    """Of the bits in several formats, and of the link's figures, which keep all their digits."""
    formats = FORMATS + (("frames", "frames-json") if FRAMES[0] in capture.settings else ())
    flags = as_flags(
        format=capture.sample_format,
        sample_rate=capture.samples_per_bit * BIT_RATE_HZ,
        bit_rate=BIT_RATE_HZ,
    )
    flags += as_sets(["detector.backend=cpu", *settings, *capture.settings])
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in formats]
        for place, file in enumerate(files):
            flags += as_sets([f"output.{place}.format={file.name}"])
            flags += as_sets([f"output.{place}.file={file}"]) if place else ["-o", str(file)]
        report = run("pcmfm", "demod", "-", "--report=-", *flags, input=capture.samples).stdout
        outputs = b"".join(file.read_bytes() for file in files)
    channel = json.loads(report)["channels"][0]
    figures = [channel[name] for name in ("ebn0_db", "frequency_offset_hz", "mod_index")]
    return hashlib.sha256(outputs + repr(figures).encode()).hexdigest()[:16]


def can_run(settings: tuple[str, ...]) -> bool:
    flags = as_flags(format="cu8", sample_rate=8 * BIT_RATE_HZ, bit_rate=BIT_RATE_HZ)
    words = command("pcmfm", "demod", "-", "-o", "-", *flags, *as_sets(settings))
    done = subprocess.run(words, input=bytes(1000), capture_output=True, check=False)
    return done.returncode == 0


def main() -> None:
    wanted = tuple(sys.argv[1:]) or ""
    paths = {
        name: path for name, path in PATHS.items() if name.startswith(wanted) and can_run(path)
    }
    for capture in captures():
        for name, settings in paths.items():
            print(hash_outputs(capture, settings), capture.name, name, flush=True)


if __name__ == "__main__":
    main()
