"""Learn the floor from a survey of the recording."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simulator.core.arrays import Real, to_db
from simulator.scanning.search.floor import Floor
from simulator.scanning.search.lines import blinking_lines, could_be_spur, steady_lines
from simulator.scanning.search.pursuit import find_boxes
from simulator.scanning.search.shape import averaged, floor_under, mean_of, pooled, smoothed
from simulator.scanning.search.spectrograms import Cells
from simulator.scanning.search.tiles import Tiles

_SURVEY_CELLS = 2**21
_SURVEY_RUNS = 16
_QUIET_SHARE = 0.03
_QUIET_LOOKS = 32
_ROUGH_EXCESS = 0.3
"""The rough floor is seldom wrong by this much."""
_CLEAR_EXCESS = 0.7
_STEADY = 0.8
_RANGE = 1e-10
"""Single precision keeps no floor further below the strongest signal."""
_DEAF = 0.03
"""Where the receiver's filter leaves less of the floor than this, nothing can be heard."""
_SQUELCHED = 0.9
_LOUDER_DB = 6


def survey(kind: Cells) -> Real:
    """All rows, or runs of them from all over a long recording."""
    most = max(_SURVEY_CELLS // kind.columns, 16 * _SURVEY_RUNS)
    if kind.rows <= most:
        return kind.read(0, kind.rows)
    run = most // _SURVEY_RUNS
    starts = np.linspace(0, kind.rows - run, _SURVEY_RUNS).astype(int)
    return np.vstack([kind.read(start, start + run) for start in starts])


def learn_floor(surveyed: Real, kind: Cells, is_quiet: bool = False) -> tuple[Floor, Real]:
    """The floor, and the survey in its units with NaN wherever something is sent.

    A rough floor finds the emissions, and what they leave gives the exact one. If the survey
    `is_quiet`, all that is steady in it is floor.
    """
    live = surveyed.any(axis=1)
    cells = surveyed if live.all() else surveyed[live]
    is_squelched = bool(live.mean() < _SQUELCHED)
    floor = _rough(cells, kind, is_quiet, is_squelched)
    idle, with_spurs = _idle(floor.levels(cells).cells, floor, kind)
    if not is_squelched:
        lines, excess = blinking_lines(with_spurs, floor, kind)
        lines_too = floor.lines + lines
        floor = replace(floor, excess=floor.excess + excess, lines=lines_too, blinks=bool(lines))
    known = (~np.isnan(idle)).sum(axis=0) >= min(max(8, len(idle) // 50), len(idle))
    known &= (floor.trust > 0.5) & ~floor.hidden
    if known.any():
        index = np.arange(kind.columns)
        means = np.maximum(mean_of(idle)[known], 0.1)
        spectrum = floor.level * np.interp(index, index[known], means)
        level, hidden = floor_under(spectrum, kind.least_excess, is_quiet)
        level = np.maximum(level, _RANGE * floor.excess.max())
        floor = replace(floor, level=level, hidden=floor.hidden | hidden)
    floor = replace(floor, usual_gain=floor.centred(cells).usual_gain)
    idle = np.where(np.isnan(idle) | floor.hidden, np.nan, floor.levels(cells).cells)
    return replace(floor, tiles=floor.tiles.raised_for(idle)), idle


def with_level_of(quiet: Cells, own: Floor, is_vouched: bool) -> Floor:
    """The floor of a quiet recording. Spurs wander, so the lines stay those of the scanned one."""
    surveyed = survey(quiet)
    if not (surveyed > 0).any():
        raise ValueError("noise: it holds no unbroken stretch of samples that are not zero")
    floor, _ = learn_floor(surveyed, quiet, is_vouched)
    if (louder_db := to_db(np.median(floor.level / own.level))) > _LOUDER_DB:
        raise ValueError(
            f"noise: it lies {louder_db:.0f} dB above the recording's own floor, so it is not "
            "quiet, or was made with another gain"
        )
    return replace(
        floor,
        excess=np.maximum(floor.excess, own.excess),
        lines=own.lines,
        blinks=floor.blinks or own.blinks,
    )


def _rough(cells: Real, kind: Cells, is_quiet: bool, is_squelched: bool) -> Floor:
    """From the lowest level that each column has for a while."""
    width = 5 if kind.looks < 4 else 1
    runs = pooled(cells, round(_QUIET_LOOKS / (width * kind.looks)))
    usual = mean_of(runs)
    runs = averaged(
        np.where(np.isnan(runs), np.nan_to_num(usual, nan=np.nanmax(usual)), runs), width
    )
    quiet = np.quantile(runs, _QUIET_SHARE, axis=0)
    quiet = np.maximum(quiet, _RANGE * np.nanmax(usual))
    level, hidden = floor_under(quiet, kind.least_excess, is_quiet)
    deaf = (smoothed(quiet) < _DEAF * np.median(level)) & kind.has_splatter
    tiles = Tiles.ideal(kind.rows, kind.columns, kind.looks, kind.least_excess)
    floor = Floor(level, hidden, deaf, np.zeros_like(level), tiles)
    level = level * floor.centred(cells).usual_gain  # the lowest level is below the mean
    lines, excess = steady_lines(cells, level, kind, is_squelched)
    return replace(floor, level=level, lines=lines, excess=excess).centred(cells)


def _idle(levels: Real, floor: Floor, kind: Cells) -> tuple[Real, Real]:
    """With NaN in the emissions and their splatter, and the same with what could be spurs."""
    idle = levels.copy()
    with_spurs = levels.copy()
    tiles = floor.tiles
    for least in (_CLEAR_EXCESS, _ROUGH_EXCESS):
        if least < _CLEAR_EXCESS:
            tiles = floor.tiles.raised_for(idle, from_below=True)
        tiles = replace(tiles, thresholds=np.maximum(tiles.thresholds, 1 + least))
        boxes, _ = find_boxes(idle, tiles, floor.trust, kind)
        for box in boxes:
            is_spur = could_be_spur(box, kind.columns)
            # What is wide, faint and always there is more likely an error of the rough floor.
            is_steady = box.rows > _STEADY * len(levels) and not is_spur
            if box.level > (_CLEAR_EXCESS if is_steady else least):
                rows = slice(max(box.start - 1, 0), box.stop + 1)
                cells = rows, slice(max(box.skirt[0] - 1, 0), box.skirt[1] + 1)
                idle[cells] = np.nan
                if not is_spur:
                    with_spurs[cells] = np.nan
                if box.power > kind.columns and not is_steady:  # its side lobes are no spurs
                    with_spurs[rows] = np.nan
    return idle, with_spurs
