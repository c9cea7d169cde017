"""Checks that includes go one way: a folder may include only itself and the folders before it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A folder's subfolders belong to it.
LAYERS = [
    f"{top}/{folder}"
    for top, folders in {
        "dsp": "base linalg cpm frontend channelizer interference equalizer pcmfm fsk pcm "
        "diversity receiver scan audio sim",
        "gpu": "emulator base linalg cpm frontend interference equalizer pcmfm receiver bench",
        "daemon": "base net source format sink config pipeline status monitor pcmfmd pcmfm",
    }.items()
    for folder in folders.split()
]
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
SUFFIXES = (".c", ".h", ".cu", ".cuh")


def rank_of(path: Path) -> int | None:
    layer = "/".join(path.parts[:2])
    return LAYERS.index(layer) if layer in LAYERS and ".." not in path.parts else None


def faults_of(path: Path, text: str) -> list[str]:
    own = rank_of(path)
    if own is None:
        return [f"{path}: its folder is not among the layers in tests/layers.py"]
    return [
        f"{path}: includes {name}, which is not in {LAYERS[own]} or a folder before it"
        for name in INCLUDE.findall(text)
        if (rank := rank_of(Path(name))) is None or rank > own
    ]


def main() -> None:
    files = [file for top in ("dsp", "gpu", "daemon") for file in (ROOT / top).rglob("*")]
    faults = [
        fault
        for file in sorted(files)
        if file.suffix in SUFFIXES
        for fault in faults_of(file.relative_to(ROOT), file.read_text())
    ]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
