"""Draws error rate against Eb/N0."""

# Matplotlib has type annotations only from 3.8 on.
import matplotlib  # type: ignore[import-untyped, unused-ignore]
from matplotlib.figure import Figure  # type: ignore[import-untyped, unused-ignore]

Curve = dict[float, float]  # error rate by Eb/N0 in dB


def draw(bound: Curve, measured: dict[str, Curve], path: str) -> None:
    # Text stays text, and the same curves give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pcmfm"})
    figure = Figure(figsize=(8, 5.2), layout="constrained")
    axes = figure.subplots()
    axes.semilogy(list(bound), list(bound.values()), "k--", linewidth=1, label="Coherent bound")
    for name, curve in measured.items():
        axes.semilogy(list(curve), list(curve.values()), ".-", linewidth=1.2, label=name)
    axes.set(xlabel="Eb/N0 (dB)", ylabel="Bit error rate", xlim=(2, 14), ylim=(1e-6, 1e-1))
    axes.set_title("PCM/FM at h = 0.7, in white noise")
    axes.grid(color="0.85")
    axes.legend(loc="lower left")
    figure.savefig(path, metadata={"Date": None})
