"""Measures how well soft bits and the data quality metric foretell the errors that are there."""

import tempfile
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from ber import UNTOLD
from common import as_sets, count_errors, run, unpack
from report import print_table
from scene import USUAL_SETTINGS

LINK = ["--format=ci16", "--sample-rate=16M", "--bit-rate=1M"]
PAYLOAD_BYTES, HEADER_BYTES = 512, 6
BITS = 2000 * 8 * PAYLOAD_BYTES
LEVELS_DB = (0, 2, 4, 6, 8)
ROWS = [("soft", "nrz-l")] + [("dqe", code) for code in ("nrz-l", "nrz-m", "rnrz-l", "biphase-l")]


def measure(kind: str, format: str, code: str, ebn0_db: float) -> float:
    """Errors foretold, over errors found. Biphase gets 3 dB more, for a like error rate."""
    with tempfile.TemporaryDirectory() as folder:
        capture, sent = Path(folder, "capture.iq"), Path(folder, "sent.bits")
        signal = [f"--bits={BITS}", f"--ebn0={ebn0_db + 3 * ('biphase' in code)}", f"--code={code}"]
        run("pcmfm", "gen", "--force", "-o", capture, "--save-bits", sent, *signal, *UNTOLD, *LINK)
        keys = [f"detector.kind={kind}", f"pcm.code={code}", f"output.format={format}"]
        flags = [*LINK, *as_sets([*USUAL_SETTINGS, *keys])]
        output = np.frombuffer(run("pcmfm", "demod", capture, "-o", "-", *flags).stdout, np.uint8)
        data = unpack(sent.read_bytes())

    if format == "soft":
        odds = np.exp(-np.abs(output.view(np.int8)) / 8.0)
        bits = (output.view(np.int8) > 0).astype(np.uint8)
    else:
        units = output.reshape(-1, HEADER_BYTES + PAYLOAD_BYTES)
        odds = 10 ** (-12 / 65536 * (256.0 * units[:, 4] + units[:, 5]))
        bits = np.unpackbits(units[:, HEADER_BYTES:])[:BITS]
    inner = odds[len(odds) // 1000 : -len(odds) // 1000]  # the ends say that they are unsure
    return float(np.mean(inner / (1 + inner))) * BITS / count_errors(data, bits)


def main() -> None:
    with Pool() as pool:

        def row(format: str, code: str) -> list[str]:
            jobs = [(kind, format, code, db) for db in LEVELS_DB for kind in ("msd", "trellis")]
            ratios = pool.starmap(measure, jobs)
            pairs = zip(ratios[::2], ratios[1::2], strict=True)
            return [
                f"`{format}`, {code}",
                *(f"{msd:.2f} / {trellis:.2f}" for msd, trellis in pairs),
            ]

        print_table(
            ["MSD / trellis", *(f"{db} dB" for db in LEVELS_DB)], (row(*each) for each in ROWS)
        )


if __name__ == "__main__":
    main()
