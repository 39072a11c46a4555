"""Plots. Those with one panel take and return an `ax`; the others return their figure."""

from simulator.plot.animation import animate
from simulator.plot.curves import confusion_matrix, curves, heatmap, pd_vs_snr, pd_vs_users, roc
from simulator.plot.features import cyclic_spectrum, manifold, training_curve
from simulator.plot.holes import hole_map
from simulator.plot.places import network_map
from simulator.plot.rankings import leaderboard
from simulator.plot.spectrograms import spectrogram
from simulator.plot.timelines import timeline
from simulator.plot.usage import channel_use, user_timelines

__all__ = [
    "animate",
    "channel_use",
    "confusion_matrix",
    "curves",
    "cyclic_spectrum",
    "heatmap",
    "hole_map",
    "leaderboard",
    "manifold",
    "network_map",
    "pd_vs_snr",
    "pd_vs_users",
    "roc",
    "spectrogram",
    "timeline",
    "training_curve",
    "user_timelines",
]
