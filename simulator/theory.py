"""Closed forms, to check a simulation against or to draw beside it.

Functions broadcast over `snr_db`, `samples` and probabilities. Noise is white, Gaussian and known.
"""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, stats

from simulator.core.arrays import Real, from_db, to_db
from simulator.core.validation import Count, NonNegative, checked

Envelope = Literal["gaussian", "constant"]
Fading = Literal["awgn", "rayleigh"]


def energy_threshold(
    samples: ArrayLike, pfa: ArrayLike, *, users: int = 1, real_samples: bool = False
) -> Any:
    """The threshold on the mean power, over all users' samples, that gives `pfa`.

    Args:
        samples: The samples of each user.
        pfa: The false-alarm probability.
        users: How many users are fused.
        real_samples: Whether the samples are real.

    Example:
        >>> round(float(energy_threshold(samples=100, pfa=0.1)), 4)
        1.1301
    """
    freedom = _freedom(samples, real_samples) * checked("users", users, Count)
    return stats.chi2.isf(_probability("pfa", pfa), freedom) / freedom


def energy_pd(
    snr_db: ArrayLike,
    samples: ArrayLike,
    pfa: ArrayLike,
    *,
    users: int = 1,
    real_samples: bool = False,
    signal: Envelope = "gaussian",
    channel: Fading = "awgn",
    on_share: float = 1.0,
) -> Any:
    """Pd of `Energy()`, with the primary on for `on_share` of the window.

    Given the received signal energy, the statistic is noncentral chi-squared. That is averaged
    over the waveform's energy, which all users share, and over their independent fading.

    Args:
        snr_db: Each user's SNR in dB.
        samples: The samples of each user.
        pfa: The false-alarm probability.
        users: How many users are fused.
        real_samples: Whether the samples are real.
        signal: "gaussian", or "constant" for a constant envelope.
        channel: "awgn" or "rayleigh".
        on_share: The share of the window in which the primary is on.

    Example:
        >>> round(float(energy_pd(snr_db=-10, samples=100, pfa=0.1)), 5)
        0.38038
    """
    threshold = energy_threshold(samples, pfa, users=users, real_samples=real_samples)
    snr, freedom, threshold = (
        part[..., None, None]
        for part in np.broadcast_arrays(from_db(snr_db), _freedom(samples, real_samples), threshold)
    )
    energy = freedom * on_share
    energy_weights = np.ones(1)
    if checked("signal", signal, Envelope) == "gaussian":
        tails, energy_weights = _quadrature(49)
        energy = stats.chi2.isf(tails[:, None], energy)
    gain = np.full(1, users)
    gain_weights = np.ones(1)
    if checked("channel", channel, Fading) == "rayleigh":
        tails, gain_weights = _quadrature(201)
        gain = stats.gamma.isf(tails, users)
    total = users * freedom
    # Far above the threshold the answer is 1, and SciPy takes long to say so.
    noncentrality = np.minimum(snr * energy * gain, 30 * np.sqrt(total) + 1000)
    pd = stats.ncx2.sf(threshold * total, total, noncentrality)
    return np.minimum(pd @ gain_weights @ energy_weights, 1)


def neyman_pearson_pd(
    snr_db: ArrayLike,
    samples: ArrayLike,
    pfa: ArrayLike,
    *,
    users: int = 1,
    real_samples: bool = False,
) -> Any:
    """A bound, not a detector: the best Pd for a white Gaussian signal in `AWGN()`.

    It knows the channel's phases, adds the users coherently, and measures the sum's energy.

    Args:
        snr_db: Each user's SNR in dB.
        samples: The samples of each user.
        pfa: The false-alarm probability.
        users: How many users are fused.
        real_samples: Whether the samples are real.

    Example:
        >>> round(float(neyman_pearson_pd(-21.3, samples=5000, pfa=0.1, users=5)), 2)
        0.9
    """
    threshold = energy_threshold(samples, pfa, real_samples=real_samples)
    freedom = _freedom(samples, real_samples)
    return stats.chi2.sf(threshold * freedom / (1 + users * from_db(snr_db)), freedom)


def vote(local: ArrayLike, users: ArrayLike, k: ArrayLike, bit_error_rate: float = 0.0) -> Any:
    """The chance that k or more votes arrive as busy, if each user says so with chance `local`.

    Args:
        local: The chance that one user votes busy.
        users: How many users are fused.
        k: The busy votes that it takes.
        bit_error_rate: The chance that a vote is flipped.

    Example:
        >>> round(float(vote(0.1, users=5, k=3, bit_error_rate=0.05)), 4)
        0.022
    """
    local = _probability("local", local)
    flip = _probability("bit_error_rate", bit_error_rate)
    return stats.binom.sf(np.asarray(k) - 1, users, local * (1 - flip) + (1 - local) * flip)


def snr_wall_db(uncertainty_db: float) -> float:
    """The SNR below which no sample count helps energy detection, at the worst noise level.

    Args:
        uncertainty_db: The noise power is known within ± this many dB.

    Example:
        >>> round(snr_wall_db(1), 3)
        -3.329
    """
    spread = from_db(checked("uncertainty_db", uncertainty_db, NonNegative))
    return float(to_db(spread - 1 / spread)) if spread > 1 else -np.inf


def sensing_throughput(
    sensing_s: ArrayLike, snr_db: float, *, sample_rate_hz: float, frame_s: float, pd: float = 0.9
) -> Any:
    """The share of an idle frame that one energy detector uses while it holds `pd`.

    The signal has a constant envelope, and the statistic is taken as Gaussian.

    Args:
        sensing_s: The part of it that sensing takes.
        snr_db: Each user's SNR in dB.
        sample_rate_hz: Samples per second.
        frame_s: The length of a frame, in seconds.
        pd: The detection probability.
    """
    sensing_s = np.asarray(sensing_s)
    snr = from_db(snr_db)
    margin = np.sqrt(2 * snr + 1) * stats.norm.isf(_probability("pd", pd))
    pfa = stats.norm.sf(margin + np.sqrt(sensing_s * sample_rate_hz) * snr)
    return (1 - sensing_s / frame_s) * (1 - pfa)


def best_sensing_time_s(
    snr_db: float, *, sample_rate_hz: float, frame_s: float, pd: float = 0.9
) -> float:
    """Where `sensing_throughput` peaks.

    Args:
        snr_db: Each user's SNR in dB.
        sample_rate_hz: Samples per second.
        frame_s: The length of a frame, in seconds.
        pd: The detection probability.

    Example:
        >>> round(best_sensing_time_s(-20, sample_rate_hz=6e6, frame_s=0.1), 5)
        0.01416
    """

    def loss(share: float) -> float:
        return -sensing_throughput(
            share * frame_s, snr_db, sample_rate_hz=sample_rate_hz, frame_s=frame_s, pd=pd
        )

    return float(optimize.minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-9}).x * frame_s)


def on_off_access(
    pd: float,
    pfa: float,
    *,
    mean_busy_s: float,
    mean_idle_s: float,
    frame_s: float,
    sensing_s: float,
) -> tuple[float, float]:
    """`(hole_utilization, interference)` under `OnOff` traffic, with instant reports.

    It takes every window as wholly busy or idle, so sensing must be short beside the periods.

    Args:
        pd: The detection probability.
        pfa: The false-alarm probability.
        mean_busy_s: The primary's mean busy period, in seconds.
        mean_idle_s: Its mean idle period.
        frame_s: The length of a frame, in seconds.
        sensing_s: The part of it that sensing takes.
    """
    busy = mean_busy_s / (mean_busy_s + mean_idle_s)
    rate = 1 / mean_busy_s + 1 / mean_idle_s
    transmit_s = frame_s - sensing_s
    changed_s = transmit_s + np.expm1(-rate * transmit_s) / rate
    from_idle = (1 - busy) * (1 - pfa)
    from_busy = busy * (1 - pd)
    collided_s = from_idle * busy * changed_s + from_busy * (transmit_s - (1 - busy) * changed_s)
    clear_s = (from_idle + from_busy) * transmit_s - collided_s
    return float(clear_s / ((1 - busy) * frame_s)), float(collided_s / (busy * frame_s))


def _freedom(samples: ArrayLike, real_samples: bool) -> Real:
    if not np.all(np.asarray(samples) >= 1):
        raise ValueError(f"samples: must be at least 1, not {samples!r}")
    return np.asarray(samples, float) * (1 if real_samples else 2)


def _probability(name: str, value: ArrayLike) -> Real:
    value = np.asarray(value, float)
    if not ((value >= 0) & (value <= 1)).all():
        raise ValueError(f"{name}: must lie between 0 and 1, not {value}")
    return value


def _quadrature(nodes: int) -> tuple[Real, Real]:
    """Tail probabilities and weights that average a smooth function of any random variable."""
    z = np.linspace(-7, 7, nodes)
    return stats.norm.sf(z), stats.norm.pdf(z) / stats.norm.pdf(z).sum()
