"""Plots of a sweep."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simulator.core.display import shown
from simulator.core.validation import suggest
from simulator.plot import legends, style
from simulator.scenario.units import LEVELS
from simulator.studies.results import confusion, level_axis

Overlays = Mapping[str, Callable[[Any], Any]]
_MOST_LINES = 40
_NAMED_BY_VALUE = {"detector", "signal", "channel", "noise", "cooperation", "policy", "mac"}


def _variable(result: xarray.Dataset, name: str, *dimensions: str) -> xarray.DataArray:
    if not isinstance(result, xarray.Dataset):
        raise ValueError(f"result: must be the Dataset of a sweep, not a {type(result).__name__}")
    if name not in result:
        raise ValueError(f"result: it has no {name!r}. {suggest(name, map(str, result.data_vars))}")
    for dimension in set(dimensions) - set(result[name].dims):
        raise ValueError(f"result: {dimension} is not one of its axes, {list(result[name].dims)}")
    return result[name]


def _lines(result: xarray.Dataset, name: str, along: str) -> Iterator[tuple[str, xarray.Dataset]]:
    """A label and a selection for each combination of the other axes."""
    others = [str(dim) for dim in _variable(result, name, along).dims if dim != along]
    places = list(itertools.product(*(range(result.sizes[dim]) for dim in others)))
    if len(places) > _MOST_LINES:
        raise ValueError(f"result: {len(places)} lines would be unreadable; pick some with .sel()")
    varying = [dim for dim in others if result.sizes[dim] > 1] or others
    for place in places:
        part = result.isel(dict(zip(others, place, strict=True)))
        words = [_caption(dim, part[dim].item()) for dim in varying]
        yield style.literal(", ".join(words) or "simulated"), part


def _along(result: xarray.Dataset, level: str) -> xarray.Dataset:
    """With its axis of levels in other units, such as "received_dbm" for "snr_db"."""
    if (
        level not in LEVELS
        or level not in result.data_vars
        or level_axis(result) not in result.dims
    ):
        return result
    swept = level_axis(result)
    values = result[level].transpose(..., swept).values.reshape(-1, result.sizes[swept])
    if np.ptp(values, axis=0).any():
        raise ValueError(
            f"result: its lines differ in {level}; pick one with .sel(), or sweep that"
        )
    return result.assign_coords({level: (swept, values[0])}).swap_dims({swept: level})


def _caption(dimension: str, value: Any) -> str:
    if isinstance(value, str) and (
        dimension in _NAMED_BY_VALUE or dimension == "scenario" or "(" in value
    ):
        return value
    patterns = {"snr_db": "{} dB", "users": "1 user" if value == 1 else "{} users"}
    patterns |= {"received_dbm": "{} dBm received", "transmit_dbm": "{} dBm sent"}
    patterns |= {"target_pfa": "Pfa {}", "target_pd": "Pd {}", "samples": "{} samples"}
    patterns |= {"detector__bits": "{} bits", "attack__users": "{} lying"}
    patterns |= {"cooperation__count": "{} clusters", "mobility__speed_mps": "{} m/s"}
    patterns |= {"demand__packets_per_s": "{} packets/s", "licensed_channels": "{} channels"}
    return patterns.get(dimension, f"{dimension.replace('__', ' ')} = {{}}").format(shown(value))


def _suit_as_ticks(values: Any) -> bool:
    """They are few, and far enough apart for their labels."""
    return len(values) <= 8 and all(20 * np.diff(np.sort(values)) >= np.ptp(values))


def _has_undecided(part: xarray.Dataset) -> bool:
    return any(name in part and part[name].any() for name in ("undecided_busy", "undecided_idle"))


def _overall(look: dict[str, Any]) -> dict[str, Any]:
    """For a rate that counts undecided trials as the busy verdicts that they become."""
    return look | {"markerfacecolor": "white", "markersize": 6, "linewidth": 0.7}


def _finish(ax: Axes, x: Any, theory: Overlays | None) -> Axes:
    for index, (name, function) in enumerate((theory or {}).items()):
        dashes = (0, (1, 1 + 2 * index))
        ax.plot(
            x,
            [function(value) for value in x],
            color="black",
            linestyle=dashes,
            label=style.literal(name),
        )
    ax.grid(alpha=0.3)
    legends.among_curves(ax)
    return ax


def curves(
    result: xarray.Dataset, y: str, x: str, ax: Axes | None = None, theory: Overlays | None = None
) -> Axes:
    """Any variable against any axis, with its 95 % band and a line for each other setting.

    Where trials were undecided, Pd and Pfa also get their overall rate, with hollow markers.

    Args:
        result: A sweep. Pick the points to show with `.sel()`.
        y: The variable, such as "pd".
        x: The axis, such as "snr_db". With a noise figure, that can be shown as "received_dbm".
        ax: The axes to draw in. By default a new figure is made.
        theory: Functions of x to draw beside the result, such as closed forms, by their labels.

    Example:
        >>> import simulator as sim
        >>> result = sim.sweep(sim.Scenario(detector="energy"), snr_db=[-20, -18], users=[2, 5])
        >>> curves(result, "auc", "users").get_ylabel()
        'Area under the ROC'
    """
    _variable(result, y)
    result = _along(result, x)
    lines = list(_lines(result, y, x))
    ax = style.axes(ax)
    numeric = result[x].dtype.kind in "iuf"
    for index, (label, part) in enumerate(lines, len(ax.lines)):
        part = part.sortby(x) if numeric else part
        look = style.line(index)
        places = part[x].values if numeric else list(map(style.literal, part[x].values))
        if not numeric:  # nothing lies between two names
            look |= {"linestyle": "", "markersize": 7}
        ax.plot(places, part[y], label=label, **look)
        if f"{y}_low" in part:
            interval = (places, part[f"{y}_low"], part[f"{y}_high"])
            if numeric:
                ax.fill_between(*interval, color=look["color"], alpha=0.2, linewidth=0)
            else:
                ax.vlines(*interval, color=look["color"], linewidth=1)
        if _has_undecided(part) and f"{y}_overall" in part:
            ax.plot(places, part[f"{y}_overall"], label=f"{label}, overall", **_overall(look))
    ax.set(xlabel=style.title(x), ylabel=style.title(y))
    smooth: Any = result[x].values
    if result[x].dtype.kind in "iu" and _suit_as_ticks(smooth):
        ax.set_xticks(smooth)
    elif result[x].dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if not numeric:
        for text in ax.get_xticklabels():
            text.set(rotation=20, horizontalalignment="right", rotation_mode="anchor")
    elif x != "users":
        smooth = np.linspace(smooth.min(), smooth.max(), 60)
    return _finish(ax, np.sort(smooth).tolist(), theory)


def pd_vs_snr(
    result: xarray.Dataset, ax: Axes | None = None, theory: Overlays | None = None
) -> Axes:
    """The detection probability against the SNR, or against a swept power in dBm.

    It is drawn as by `curves`.

    Args:
        result: A sweep. Pick the points to show with `.sel()`.
        ax: The axes to draw in. By default a new figure is made.
        theory: Functions of x to draw beside the result, such as closed forms, by their labels.

    Example:
        >>> import simulator as sim
        >>> result = sim.sweep(sim.Scenario(detector="energy"), snr_db=[-20, -18], users=[2, 5])
        >>> len(pd_vs_snr(result).lines)
        2
    """
    _variable(result, "pd")
    return curves(result, "pd", level_axis(result), ax, theory)


def pd_vs_users(
    result: xarray.Dataset, ax: Axes | None = None, theory: Overlays | None = None
) -> Axes:
    """The detection probability against the number of users, as `curves` draws it.

    Args:
        result: A sweep. Pick the points to show with `.sel()`.
        ax: The axes to draw in. By default a new figure is made.
        theory: Functions of x to draw beside the result, such as closed forms, by their labels.
    """
    return curves(result, "pd", "users", ax, theory)


def roc(
    result: xarray.Dataset,
    ax: Axes | None = None,
    theory: Overlays | None = None,
    log: bool = False,
    complementary: bool = False,
) -> Axes:
    """One ROC curve for each point, with a marker where it operates.

    Of a sweep with too many points, it shows the SNR at which the mean AUC is nearest 0.9.

    Args:
        result: A sweep. Pick the points to show with `.sel()`.
        ax: The axes to draw in. By default a new figure is made.
        theory: Functions of x to draw beside the result, such as closed forms, by their labels.
        log: Put Pfa on a logarithmic scale.
        complementary: Show the probability of a miss, 1 − Pd, with both scales logarithmic.
            `theory` still gives Pd.

    Example:
        >>> import simulator as sim
        >>> result = sim.sweep(sim.Scenario(detector="energy"), snr_db=[-20, -18], users=[2, 5])
        >>> roc(result.sel(users=5)).get_title()
        '5 users'
    """
    auc = _variable(result, "auc")
    level = level_axis(result)
    if level in auc.dims and auc.ndim > 1 and auc.size > 12:
        distance = abs(auc.mean([dim for dim in auc.dims if dim != level]) - 0.9)
        result = result.isel({level: int(np.nanargmin(distance.values))})
    chosen = [str(name) for name, values in result.coords.items() if not values.ndim]
    title = style.literal(", ".join(_caption(name, result[name].item()) for name in chosen))
    lines = list(_lines(result, "roc_pd", "level"))
    ax = style.axes(ax, (5.6, 4.6))

    def height(pd: Any) -> Any:
        # A logarithmic scale has no place for a curve on which nothing was missed.
        return np.where(np.less(pd, 1), np.subtract(1, pd), np.nan) if complementary else pd

    for index, (label, part) in enumerate(lines, len(ax.get_legend_handles_labels()[0])):
        x, y = (
            np.r_[part[name].item(), np.nan, 0, part[f"roc_{name}"], 1] for name in ("pfa", "pd")
        )
        if np.isnan(part["auc"]):
            x = x[:1]
            y = y[:1]
        ax.plot(
            np.where(x > 0, x, np.nan) if complementary else x,
            height(y),
            label=f"{label} (AUC {part['auc'].item():.3f})",
            markevery=[0],
            **style.line(index),
        )
        if _has_undecided(part) and "pd_overall" in part:
            look = _overall(style.line(index) | {"linestyle": ""})
            ax.plot(
                part["pfa_overall"], height(part["pd_overall"]), label=f"{label}, overall", **look
            )
    chance = np.geomspace(1e-4, 1, 100)
    ax.plot(chance, height(chance), color=style.GREY, linewidth=0.8)
    ax.set(xlabel=style.title("pfa"), ylabel=style.title("pd"), ylim=(0, 1.01), title=title)
    if complementary:
        ax.set(ylim=(1e-3, 1), yscale="log", ylabel="Miss probability")
        theory = {name: partial(_then, f, height) for name, f in (theory or {}).items()}
        log = True
    ax.set(xscale="log" if log else "linear", xlim=(1e-3 if log else 0, 1))
    return _finish(ax, chance, theory)


def _then(first: Callable[[Any], Any], second: Callable[[Any], Any], value: Any) -> Any:
    return second(first(value))


def _only(values: Any, *kept: str) -> Any:
    extra = [dim for dim, size in values.sizes.items() if dim not in kept]
    if spare := [dim for dim in extra if values.sizes[dim] > 1]:
        raise ValueError(f"result: pick one {spare[0]} first, with .sel({spare[0]}=...)")
    return values.squeeze(extra)


def _annotated(ax: Axes, values: np.ndarray, texts: Any, label: str, limits: Any) -> None:
    image = ax.imshow(values, cmap=style.COLOUR_MAP, aspect="auto", vmin=limits[0], vmax=limits[1])
    ax.figure.colorbar(image, ax=ax, label=label)
    for (row, column), value in np.ndenumerate(values) if values.size <= 150 else ():
        colour = "black" if image.to_rgba(value)[1] > 0.52 else "white"
        ax.text(
            column,
            row,
            texts(row, column),
            ha="center",
            va="center",
            color=colour,
            fontsize="small",
        )


def heatmap(
    result: xarray.Dataset,
    z: str = "pd",
    x: str | None = None,
    y: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A variable over two axes, as colours and numbers.

    Args:
        result: A sweep. Pick the points to show with `.sel()`.
        z: The variable.
        x: The axis across. By default that is the SNR, if it was swept.
        y: The axis up. By default that is the sweep's other one.
        ax: The axes to draw in. By default a new figure is made.

    Example:
        >>> import simulator as sim
        >>> result = sim.sweep(sim.Scenario(detector="energy"), snr_db=[-20, -18], users=[2, 5])
        >>> heatmap(result).get_xlabel()
        'SNR (dB)'
    """
    spare = [str(dim) for dim in _variable(result, z).dims if dim not in (x, y)]
    spare.sort(key=lambda dim: (result.sizes[dim] > 1, dim == level_axis(result), dim == "users"))
    if len(spare) < (x is None) + (y is None):
        raise ValueError("result: a heat map needs two axes")
    x = x or spare.pop()
    y = y or spare.pop()
    values = _only(_variable(result, z, x, y), x, y).transpose(y, x)
    ax = style.axes(ax)
    _annotated(
        ax, values.values, lambda *at: f"{values.values[at]:.2f}", style.title(z), (None, None)
    )
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        step = 1 + values.sizes[name] // 16
        labels = [style.literal(shown(value)) for value in values[name].values.tolist()]
        axis.set_ticks(range(0, len(labels), step), labels[::step])
        axis.set_label_text(style.title(name))
    ax.invert_yaxis()
    return ax


def confusion_matrix(result: xarray.Dataset, ax: Axes | None = None) -> Axes:
    """The verdicts that were acted on against the truth, as counts and shares.

    Args:
        result: One point of a sweep.
        ax: The axes to draw in. By default a new figure is made.
    """
    measures = _only(confusion(result))
    ax = style.axes(ax, (4.6, 3.6))
    names = (("detections", "misses"), ("false_alarms", "rejections"))
    counts = np.array([[measures[name].item() for name in row] for row in names])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    _annotated(
        ax, shares, lambda *at: f"{counts[at]:,}\n{shares[at]:.1%}", "Share of the row", (0, 1)
    )
    ax.set(xticks=[0, 1], xticklabels=["busy", "idle"], xlabel="Decision")
    ax.set(yticks=[0, 1], yticklabels=["busy", "idle"], ylabel="Truth")
    return ax
