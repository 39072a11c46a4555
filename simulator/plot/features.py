"""What the detectors see: the manifold, the cyclic spectrum, and training."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simulator import cyclic
from simulator import manifold as geometry
from simulator.core.arrays import Complex, Real, to_db
from simulator.core.eigen import eigenvalues
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.plot import style
from simulator.sampling import Sampler
from simulator.scenario import Scenario

_MOST_COLUMNS = 180


class Chart:
    """The manifold seen from the noise's mean, in two dimensions that keep the distance to it.

    One axis is along scalings of the mean. The other is the distance from that line.
    """

    def __init__(self, scenario: Scenario, trials: int, seed: int) -> None:
        self.scenario, self.trials, self.seed = scenario, trials, seed
        self.whitener = geometry.whitener(geometry.mean(self._covariances(False, "fit")))

    def _covariances(self, busy: bool, purpose: Any) -> Complex:
        sampler = Sampler(self.scenario, 1, Streams(self.seed).child("chart"), busy, purpose)
        return np.concatenate(
            [seen.covariances(1)[:, 0] for seen, _ in sampler.trials(self.trials)]
        )

    def place(self, covariances: Complex) -> Real:
        logs = np.log(geometry.positive(eigenvalues(covariances, self.whitener)))
        return np.array([logs.mean(axis=-1), logs.std(axis=-1)]) * np.sqrt(logs.shape[-1])

    def draw(self, ax: Axes, alpha: float = 0.7) -> None:
        for busy, label, colour, marker in (
            (False, "idle", style.SKY, "+"),
            (True, "busy", style.DARK, "."),
        ):
            points = self.place(self._covariances(busy, "evaluate"))
            ax.plot(*points, marker, color=colour, markersize=4, alpha=alpha, label=label)
        ax.plot(0, 0, "*", color=style.RED, markersize=12, clip_on=False, label="noise mean")
        ax.set(
            xlabel="Change of scale (geodesic distance)",
            ylabel="Change of shape (geodesic distance)",
        )
        ax.set_aspect("equal", adjustable="datalim")
        ax.locator_params(nbins=5)
        ax.legend(fontsize="small", loc="lower right")


def manifold(scenario: Scenario, ax: Axes | None = None, trials: int = 400, seed: int = 0) -> Axes:
    """Idle and busy covariances around the noise mean. A point's distance from it is geodesic."""
    chart, ax = Chart(scenario, trials, seed), style.axes(ax, (5.6, 4.6))
    chart.draw(ax)
    return ax


def cyclic_spectrum(
    iq: Any, ax: Axes | None = None, fft_size: int = 64, range_db: float = 20
) -> Axes:
    """The magnitude over frequency and cycle frequency, of one window of samples."""
    if np.squeeze(iq).ndim != 1:
        raise ValueError(f"iq: give one window of one user, not shape {np.shape(iq)}")
    frequency, alpha, magnitude = cyclic.fam(np.squeeze(iq), fft_size)
    # Lines are one bin wide, so each pixel shows the largest of its bins.
    pixels = np.maximum.reduceat(
        magnitude, np.arange(0, len(alpha), 1 + len(alpha) // _MOST_COLUMNS), axis=1
    )
    level, ax = to_db(np.where(pixels > 0, pixels, np.nan) / pixels.max()), style.axes(ax)
    extent = (0, alpha[-1], frequency[0], frequency[-1])
    image = ax.imshow(
        level,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="nearest",
        cmap=style.COLOUR_MAP,
        vmin=-range_db,
        vmax=0,
    )
    ax.figure.colorbar(image, ax=ax, label="Magnitude (dB from the peak)")
    ax.set(
        xlabel="Cycle frequency α (cycles per sample)",
        ylabel="Frequency (cycles per sample)",
        xlim=(-0.01, 1),
    )
    return ax


def training_curve(model: Model, ax: Axes | None = None) -> Axes:
    """A neural classifier's loss as it trained."""
    fit = model.fits.get(model.users)
    if fit is None or "curve" not in fit.weights:
        raise ValueError(f"model: {model.label} has no neural classifier, so no training curve")
    (steps, *losses), ax = fit.weights["curve"].T, style.axes(ax)
    for index, (loss, label) in enumerate(
        zip(losses, ("training trials", "held-out trials"), strict=True)
    ):
        ax.plot(steps, loss, label=label, **style.line(index))
    ax.set(xlabel="Optimizer step", ylabel="Cross-entropy (nats)")
    ax.legend()
    return ax
