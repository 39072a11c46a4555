"""A scan's findings in pandas and xarray."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from simulator.core.arrays import Array, Bool, ratio, runs
from simulator.scanning.channels import Use
from simulator.scanning.parts import BOXES, Part
from simulator.scanning.spectrum import Grid

if TYPE_CHECKING:
    import pandas
    import xarray


def of_boxes(parts: list[Part], boxes: list[Array]) -> pandas.DataFrame:
    """The boxes of each part, on the whole recording's samples and times."""
    import pandas

    pairs = list(zip(parts, boxes, strict=True))
    ends = ("start", "stop")
    columns = {end: np.concatenate([x[end] + part.offset for part, x in pairs]) for end in ends}
    for end in ends:
        columns[f"{end}_s"] = np.concatenate([part.time(x[end]) for part, x in pairs])
    for name in ("low_hz", "high_hz", "snr_db"):
        columns[name] = np.concatenate([x[name] for x in boxes])
    return pandas.DataFrame(columns)


def emissions(parts: list[Part]) -> pandas.DataFrame:
    boxes = [part.emissions for part in parts]
    is_line = np.concatenate(boxes)["is_line"]
    return of_boxes(parts, boxes).assign(kind=np.where(is_line, "steady line", "emission"))


def findings(parts: list[Part], states: dict[str, list[Bool]]) -> pandas.DataFrame:
    """The emissions, and the runs of blocks in each state of the band."""
    import pandas

    tables = []
    for status, masks in states.items():
        stretches = [_stretches(part, mask) for part, mask in zip(parts, masks, strict=True)]
        tables.append(of_boxes(parts, stretches).assign(status=status))
    tables.append(emissions(parts).rename(columns={"kind": "status"}))
    return pandas.concat(tables).sort_values("start", kind="stable")


def _stretches(part: Part, mask: Bool) -> Array:
    spans = runs(mask) * part.samples
    boxes = np.array([(0, 0, *part.band, np.nan, False)], BOXES).repeat(len(spans))
    boxes["start"], boxes["stop"] = spans.T
    return boxes


def channels(use: list[Use], blocks: int) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(
        {
            "center_hz": (channel.low_hz + channel.high_hz) / 2,
            "low_hz": channel.low_hz,
            "high_hz": channel.high_hz,
            "occupancy": ratio(channel.busy, channel.decided),
            "duty_cycle": min(ratio(channel.on_time, channel.seen_time), 1),
            "emissions": channel.emissions,
            "undecided": 1 - channel.decided / blocks,
            "decided_by": "detector" if channel.by_detector else "emissions",
        }
        for channel in use
    )


def grid(cells: Grid, has_units: bool) -> xarray.DataArray:
    import xarray

    coords = {
        "time": ("time", cells.time, _time_units(has_units)),
        "frequency": ("frequency", cells.frequency, {"units": "Hz" if has_units else "1/sample"}),
    }
    return xarray.DataArray(cells.busy, coords, ("time", "frequency"), name="busy")


def trace(parts: list[Part], columns: dict[str, Array], has_units: bool) -> xarray.Dataset:
    import xarray

    starts = np.concatenate([part.edges[:-1] + part.offset for part in parts])
    times = np.concatenate([part.time(part.edges[:-1]) for part in parts]) if has_units else starts
    coords = {"time": ("time", times, _time_units(has_units)), "sample": ("time", starts)}
    return xarray.Dataset({name: ("time", values) for name, values in columns.items()}, coords)


def _time_units(has_units: bool) -> dict[str, str]:
    return {"units": "s" if has_units else "samples"}
