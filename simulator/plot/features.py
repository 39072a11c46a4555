"""What the detectors see: the manifold, the cyclic spectrum, and training."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simulator import cyclic
from simulator import manifold as geometry
from simulator.core.arrays import Complex, Real, part_of, to_db
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.reception import Reception
from simulator.detectors.statistics import floored_eigenvalues
from simulator.plot import style
from simulator.sampling.sampler import Sampler
from simulator.scenario import Scenario
from simulator.studies.samples import checked_setup

_MOST_COLUMNS = 180


class Chart:
    """The manifold seen from the noise's mean, in two dimensions that keep the distance to it.

    One axis is along scalings of the mean. The other is the distance from that line.
    """

    def __init__(self, scenario: Scenario, trials: int, seed: int) -> None:
        self.setup = checked_setup(scenario, seed)
        self.trials = trials
        self.streams = Streams(seed).child("chart")
        noise = Sampler(self.setup.world.honest.idle, 1, self.streams, "fit")
        self.whitener = geometry.whitener(geometry.mean(self._covariances(noise, ())))

    def _covariances(self, sampler: Sampler, falsifiers: Any) -> Complex:
        receptions = (
            Reception(observation, falsifiers=falsifiers, streams=streams)
            for observation, streams in sampler.trials(self.trials)
        )
        return np.concatenate([one.as_claimed().covariances(1)[:, 0] for one in receptions])

    def place(self, covariances: Complex) -> Real:
        logs = np.log(floored_eigenvalues(covariances, self.whitener))
        return np.array([logs.mean(axis=-1), logs.std(axis=-1)]) * np.sqrt(logs.shape[-1])

    def draw(self, ax: Axes, alpha: float = 0.7) -> None:
        for busy, label, colour, marker in (
            (False, "idle", style.SKY, "+"),
            (True, "busy", style.DARK, "."),
        ):
            sampler = Sampler(self.setup.world.when(busy), 1, self.streams)
            points = self.place(self._covariances(sampler, self.setup.reporting.fresh().falsifiers))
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
    """Idle and busy covariances around the noise mean. A point's distance from it is geodesic.

    Args:
        scenario: The world to draw them from.
        ax: The axes to draw in. By default a new figure is made.
        trials: How many points of each kind.
        seed: Fixes the points.

    Example:
        >>> len(manifold(Scenario(), trials=50).lines[0].get_xdata())
        50
    """
    chart = Chart(scenario, trials, seed)
    ax = style.axes(ax, (5.6, 4.6))
    chart.draw(ax)
    return ax


def cyclic_spectrum(
    iq: Any, ax: Axes | None = None, fft_size: int = 64, range_db: float = 20
) -> Axes:
    """The cyclic spectrum's magnitude over frequency and cycle frequency.

    Args:
        iq: One window of one user, (samples,).
        ax: The axes to draw in. By default a new figure is made.
        fft_size: The channels of the FFT accumulation method.
        range_db: How far below the peak the colours reach.
    """
    if np.squeeze(iq).ndim != 1:
        raise ValueError(f"iq: give one window of one user, not shape {np.shape(iq)}")
    frequency, alpha, magnitude = cyclic.fam(np.squeeze(iq), fft_size)
    # Lines are one bin wide, so each pixel shows the largest of its bins.
    pixels = np.maximum.reduceat(
        magnitude, np.arange(0, len(alpha), 1 + len(alpha) // _MOST_COLUMNS), axis=1
    )
    level = to_db(np.where(pixels > 0, pixels, np.nan) / pixels.max())
    ax = style.axes(ax)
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
    """A neural classifier's loss as it trained, on training trials and on held-out ones.

    Args:
        model: A trained model with a neural classifier.
        ax: The axes to draw in. By default a new figure is made.
    """
    of_fits = [fit.weights for _, fit in sorted(model.fits.items(), reverse=True)]
    trained = [model.memory_weights, *of_fits, part_of(model.sender_weights, "local/weights")]
    curves = [weights["curve"] for weights in trained if "curve" in weights]
    if not curves:
        raise ValueError(f"model: {model.label} has no neural classifier, so no training curve")
    steps, *losses = curves[0].T
    ax = style.axes(ax)
    for index, (loss, label) in enumerate(
        zip(losses, ("training trials", "held-out trials"), strict=True)
    ):
        ax.plot(steps, loss, label=label, **style.line(index))
    ax.set(xlabel="Optimizer step", ylabel="Cross-entropy (nats)")
    ax.legend()
    return ax
