"""Plots of a sweep."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simulator.core.display import shown
from simulator.core.models import suggest
from simulator.plot import style
from simulator.sweeps import confusion

Overlays = Mapping[str, Callable[[Any], Any]]
_MOST_LINES = 40
_NAMED_BY_VALUE = {"detector", "signal", "channel", "noise", "cooperation", "policy"}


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


def _caption(dimension: str, value: Any) -> str:
    if isinstance(value, str) and (
        dimension in _NAMED_BY_VALUE or dimension == "scenario" or "(" in value
    ):
        return value
    patterns = {"snr_db": "{} dB", "users": "1 user" if value == 1 else "{} users"}
    patterns |= {"target_pfa": "Pfa {}", "target_pd": "Pd {}", "samples": "{} samples"}
    return patterns.get(dimension, f"{dimension} = {{}}").format(shown(value))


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
    if len(ax.get_legend_handles_labels()[0]) > 8:
        style.legend_beside(ax)
    else:
        ax.legend(fontsize="small")
    return ax


def curves(
    result: xarray.Dataset, y: str, x: str, ax: Axes | None = None, theory: Overlays | None = None
) -> Axes:
    """Any variable against any axis, with its 95 % band and a line for each other setting.

    `theory` maps a legend entry to a function of x, such as a closed form.
    """
    lines, ax = list(_lines(result, y, x)), style.axes(ax)
    numeric = result[x].dtype.kind in "iuf"
    for index, (label, part) in enumerate(lines, len(ax.lines)):
        part, look = part.sortby(x) if numeric else part, style.line(index)
        places = part[x].values if numeric else list(map(style.literal, part[x].values))
        ax.plot(places, part[y], label=label, **look)
        if f"{y}_low" in part:
            ax.fill_between(
                places,
                part[f"{y}_low"],
                part[f"{y}_high"],
                color=look["color"],
                alpha=0.2,
                linewidth=0,
            )
    ax.set(xlabel=style.title(x), ylabel=style.title(y))
    smooth: Any = result[x].values
    if result[x].dtype.kind in "iu" and len(smooth) <= 8:
        ax.set_xticks(smooth)
    elif result[x].dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if not numeric:
        ax.tick_params(axis="x", rotation=20, labelrotation_mode="xtick")
    elif x != "users":
        smooth = np.linspace(smooth.min(), smooth.max(), 60)
    return _finish(ax, np.sort(smooth).tolist(), theory)


def pd_vs_snr(
    result: xarray.Dataset, ax: Axes | None = None, theory: Overlays | None = None
) -> Axes:
    return curves(result, "pd", "snr_db", ax, theory)


def pd_vs_users(
    result: xarray.Dataset, ax: Axes | None = None, theory: Overlays | None = None
) -> Axes:
    return curves(result, "pd", "users", ax, theory)


def roc(
    result: xarray.Dataset,
    ax: Axes | None = None,
    theory: Overlays | None = None,
    log: bool = False,
) -> Axes:
    """One curve for each point, with a marker where it operates.

    Of a sweep with too many points, it shows the SNR at which the mean AUC is nearest 0.9.
    """
    auc = _variable(result, "auc")
    if "snr_db" in auc.dims and auc.ndim > 1 and auc.size > 12:
        distance = abs(auc.mean([dim for dim in auc.dims if dim != "snr_db"]) - 0.9)
        result = result.isel(snr_db=int(np.nanargmin(distance.values)))
    chosen = [str(name) for name, values in result.coords.items() if not values.ndim]
    title = style.literal(", ".join(_caption(name, result[name].item()) for name in chosen))
    lines, ax = list(_lines(result, "roc_pd", "level")), style.axes(ax, (5.6, 4.6))
    for index, (label, part) in enumerate(lines, len(ax.get_legend_handles_labels()[0])):
        x, y = (
            np.r_[part[name].item(), np.nan, 0, part[f"roc_{name}"], 1] for name in ("pfa", "pd")
        )
        if np.isnan(part["auc"]):
            x, y = x[:1], y[:1]
        ax.plot(
            x,
            y,
            label=f"{label} (AUC {part['auc'].item():.3f})",
            markevery=[0],
            **style.line(index),
        )
    chance = np.geomspace(1e-4, 1, 100)
    ax.plot(chance, chance, color=style.GREY, linewidth=0.8)
    ax.set(xlabel=style.title("pfa"), ylabel=style.title("pd"), ylim=(0, 1.01), title=title)
    ax.set(xscale="log" if log else "linear", xlim=(1e-3 if log else 0, 1))
    return _finish(ax, chance, theory)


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
    """A variable over two axes: by default the sweep's own two, with the SNR across."""
    spare = [str(dim) for dim in _variable(result, z).dims if dim not in (x, y)]
    spare.sort(key=lambda dim: (result.sizes[dim] > 1, dim == "snr_db", dim == "users"))
    if len(spare) < (x is None) + (y is None):
        raise ValueError("result: a heat map needs two axes")
    x = x or spare.pop()
    y = y or spare.pop()
    values, ax = _only(_variable(result, z, x, y), x, y).transpose(y, x), style.axes(ax)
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
    """Of one point of a sweep."""
    measures, ax = _only(confusion(result)), style.axes(ax, (4.6, 3.6))
    names = (("detections", "misses"), ("false_alarms", "rejections"))
    counts = np.array([[measures[name].item() for name in row] for row in names])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    _annotated(
        ax, shares, lambda *at: f"{counts[at]:,}\n{shares[at]:.1%}", "Share of the row", (0, 1)
    )
    ax.set(xticks=[0, 1], xticklabels=["busy", "idle"], xlabel="Decision")
    ax.set(yticks=[0, 1], yticklabels=["busy", "idle"], ylabel="Truth")
    return ax
