"""A run's log as labelled tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.events.clock import TICKS_PER_S
from simulator.events.log import Log
from simulator.events.setup import Setup

if TYPE_CHECKING:
    import xarray


def of_groups(log: Log, setup: Setup) -> xarray.Dataset:
    import xarray

    groups = log.groups
    columns = {name: groups[name] for name in ("busy", "switched", "score", "threshold")}
    columns |= {"decision": groups["nominal"], "decided": ~np.isnan(groups["score"])}
    columns |= {name: groups[name] for name in ("reports", "channel")}
    columns["exposed"] = groups["heard"] & ~(groups["busy"] | groups["switched"])
    frames = np.arange(len(groups["start"])) * log.group_stride
    # Users who send at once take the air only once.
    longest = (frames[:, None] + 1) * setup.schedule.frame_ticks - groups["start"]
    for name, airtime in (("transmit_s", groups["sent_s"]), ("collision_s", groups["harm_s"])):
        columns[name] = np.minimum(np.rint(airtime * TICKS_PER_S), longest) / TICKS_PER_S
    variables: dict[str, Any] = {name: (("time", "group"), x) for name, x in columns.items()}
    all_ticks = setup.schedule.channels * setup.schedule.frame_ticks
    idle = all_ticks - log.frames["busy"] / setup.world.frontend.users
    variables["idle_s"] = ("time", idle / TICKS_PER_S)
    trace = xarray.Dataset(variables, {"time": _time(frames, setup)})
    if not setup.own_groups:
        return trace.squeeze("group")
    return trace.assign_coords(group=np.arange(len(setup.groups)))


def of_users(log: Log, setup: Setup) -> xarray.Dataset:
    import xarray

    users = log.users
    shape = users["channel"].shape
    positions_m = log.positions_m if setup.users_m is not None else log.positions_m * np.nan
    columns = {
        "x_m": np.broadcast_to(positions_m[..., 0], shape),
        "y_m": np.broadcast_to(positions_m[..., 1], shape),
        "channel": users["channel"],
        "busy": users["busy"],
        "decision": users["nominal"],
        "queue": users["queue"],
        "sent_s": users["sent"] / np.float32(TICKS_PER_S),
        "success_s": users["success"] / np.float32(TICKS_PER_S),
        "harm_s": users["harmful"] / np.float32(TICKS_PER_S),
    }
    coordinates = {
        "time": _time(np.arange(shape[0]) * log.user_stride, setup),
        "user": np.arange(shape[1]),
        "group": ("user", setup.groups.of_user),
    }
    return xarray.Dataset({name: (("time", "user"), x) for name, x in columns.items()}, coordinates)


def _time(frames: np.ndarray, setup: Setup) -> Any:
    ends = frames * setup.schedule.frame_ticks + setup.schedule.sensing_ticks
    return "time", ends / TICKS_PER_S, {"units": "s"}
