"""Draws error rate against Eb/N0."""

from math import log10

# Matplotlib has type annotations only from 3.8 on.
import matplotlib  # type: ignore[import-untyped, unused-ignore]
from matplotlib.figure import Figure  # type: ignore[import-untyped, unused-ignore]

Curve = dict[float, float]  # error rate by Eb/N0 in dB


def new_figure(width: float, height: float) -> Figure:
    # Text stays text, and the same curves give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pcmfm"})
    return Figure(figsize=(width, height), layout="constrained")


def draw(bound: Curve, measured: dict[str, Curve], path: str) -> None:
    figure = new_figure(8, 5.2)
    axes = figure.subplots()
    axes.semilogy(list(bound), list(bound.values()), "k--", linewidth=1, label="Coherent bound")
    for name, curve in measured.items():
        axes.semilogy(list(curve), list(curve.values()), ".-", linewidth=1.2, label=name)
    axes.set(xlabel="Eb/N0 (dB)", ylabel="Bit error rate", xlim=(2, 14), ylim=(1e-6, 1e-1))
    axes.set_title("PCM/FM at h = 0.7, in white noise")
    axes.grid(color="0.85")
    axes.legend(loc="lower left")
    figure.savefig(path, metadata={"Date": None})


def draw_antennas(measured: dict[str, dict[int, Curve]], path: str) -> None:
    """A panel for each detector, with a curve for each number of antennas."""
    figure = new_figure(10, 5.2)
    for panel, (detector, curves) in enumerate(measured.items(), 1):
        axes = figure.add_subplot(1, len(measured), panel)
        for antennas, curve in curves.items():
            name = f"{antennas} antenna{'s' * (antennas > 1)}"
            axes.semilogy(list(curve), list(curve.values()), ".-", linewidth=1.2, label=name)
        for index, antennas in enumerate(sorted(curves.keys() - {1})):
            ideal_db = [db - 10 * log10(antennas) for db in curves[1]]
            label = None if index else "Ideal combining"
            axes.semilogy(ideal_db, list(curves[1].values()), "k--", linewidth=1, label=label)
        axes.set(xlabel="Eb/N0 at each antenna (dB)", ylabel="Bit error rate", title=detector)
        axes.set(xlim=(-4, 10), ylim=(1e-6, 1e-1))
        axes.grid(color="0.85")
        axes.legend(loc="lower left")
    figure.suptitle("Equal antennas combined, in white noise")
    figure.savefig(path, metadata={"Date": None})
