"""One transmission is one emission: join its pieces, its pulses and its hops."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import product

from simulator.scanning.search.boxes import DEPTH, Box

SLACK_ROWS = 2
_ALIKE = 10
"""The pieces of one transmission have levels within this factor."""
_FAINT = 1
_NOTCH = 0.03
_FILLED = 0.5
_SAME = 0.85
_PULSE_CELLS = 256
_LONGEST_PAUSE = 16
_LONGEST_PULSE = 8
_LEAST_PULSES = 3
_HOP = 0.1
_WIDEST_SHIFT = 128


def joined(boxes: list[Box], belong: Callable[[Box, Box], bool]) -> list[Box]:
    """With those that `belong` together as one box."""
    done: list[Box] = []
    recent: list[tuple[float, Box]] = []
    for box in sorted(boxes, key=lambda box: box.start):
        done += [other for until, other in recent if until < box.start]
        recent = [pair for pair in recent if pair[0] >= box.start]
        for index, (_, host) in enumerate(recent):
            if belong(host, box):
                host.take(box)
                recent[index] = (host.stop + _pause(host), host)
                break
        else:
            recent.append((box.stop + _pause(box), box))
    done += [box for _, box in recent]
    return done if len(done) == len(boxes) else joined(done, belong)


def _pause(box: Box) -> float:
    """The rows for which it may seem to stop. A faint signal often dips under the noise."""
    return min(box.blur, _LONGEST_PAUSE) + box.rows / (25 if box.level < _FAINT else 200)


def are_pieces(first: Box, second: Box) -> bool:
    """Whether two boxes of like level touch, and fill a larger one."""
    columns = -first.distance(second)
    if columns < -1 or not _are_alike(first.level, second.level, _ALIKE):
        return False
    rows = first.shared_rows(second)
    all_rows = first.rows + second.rows - rows
    if first.filled + second.filled < _FILLED * all_rows * (
        first.columns + second.columns - columns
    ):
        return False
    overlap = min(rows, columns) > 0 and 5 * rows * columns > min(first.area, second.area)
    is_side_by_side = rows + SLACK_ROWS >= _SAME * all_rows
    is_one_band = columns >= _FILLED * max(first.columns, second.columns)
    return overlap or is_side_by_side or (is_one_band and -rows <= _pause(first))


def are_one_signal(first: Box, second: Box) -> bool:
    """Whether they are pieces, or show one of the ways in which a modulation breaks up."""
    if first.distance(second) > _WIDEST_SHIFT:
        return _are_one_pulse(first, second)
    return (
        are_pieces(first, second)
        or _goes_on(first, second)
        or _are_halves(first, second)
        or _are_tones(first, second)
        or _are_tones(second, first)
        or _are_one_pulse(first, second)
    )


def _goes_on(first: Box, second: Box) -> bool:
    """Whether one starts as the other stops, having hopped a little or faded."""
    columns = -first.distance(second)
    shorter = min(first.rows, second.rows)
    if columns <= 0 or not 0 <= first.shared_rows(second) <= SLACK_ROWS + shorter / 4:
        return False
    is_one_band = columns >= _SAME * (first.columns + second.columns - columns)
    has_faded = (
        is_one_band and shorter > SLACK_ROWS and _are_alike(first.level, second.level, DEPTH)
    )
    # A hopping carrier is narrow, and splatters at each hop.
    is_carrier = max(first.columns, second.columns) <= _WIDEST_SHIFT
    is_carrier &= any(
        box.is_dirty or box.is_train or box.area <= _PULSE_CELLS for box in (first, second)
    )
    return has_faded or (is_carrier and _are_alike(first.power, second.power, 2))


def _are_halves(first: Box, second: Box) -> bool:
    """Whether only a notch parts them, such as the unused carrier in the middle of OFDM."""
    if not 0 < first.distance(second) <= 1 + _NOTCH * (first.columns + second.columns):
        return False
    unshared = first.rows + second.rows - 2 * first.shared_rows(second)
    is_together = unshared <= 2 * (SLACK_ROWS + first.blur + second.blur)
    return is_together and _are_alike(first.level, second.level, 2)


def _are_one_pulse(first: Box, second: Box) -> bool:
    """A very short pulse has a spectrum of random lumps."""
    if first.rows > SLACK_ROWS or second.rows > SLACK_ROWS or second.start >= first.stop:
        return False
    is_wide = min(first.columns, second.columns) * 4 > _WIDEST_SHIFT
    return is_wide and _are_alike(first.level, second.level, _ALIKE)


def _are_tones(first: Box, second: Box) -> bool:
    """Whether two narrow boxes are steps of one carrier, whose splatter fills all between them."""
    is_drowned = first.drowned[0] <= second.low and second.high <= first.drowned[1]
    if not (is_drowned and first.is_dirty and _are_alike(first.power, second.power, _ALIKE)):
        return False
    span = max(first.high, second.high) - min(first.low, second.low)
    return span <= _WIDEST_SHIFT and first.shared_rows(second) >= 0


def _are_alike(first: float, second: float, factor: float) -> bool:
    return first < factor * second and second < factor * first


def bridged(boxes: list[Box]) -> list[Box]:
    """With the two ends of an emission that another one covers or swallows as one box."""
    by_start = sorted(boxes, key=lambda box: box.start)
    by_stop = sorted(boxes, key=lambda box: box.stop)
    starts = [box.start for box in by_start]
    stops = [box.stop for box in by_stop]
    joined_to: dict[int, Box] = {}
    for cover in by_start:
        before = by_stop[_near(stops, cover.start)]
        after = by_start[_near(starts, cover.stop)]
        for first, second in product(before, after):
            host = joined_to.get(id(first), first)
            if id(second) not in joined_to and _are_ends(first, second, cover):
                host.take(second)
                joined_to[id(second)] = host
    return [box for box in boxes if id(box) not in joined_to]


def _near(rows: list[int], row: int) -> slice:
    return slice(bisect_left(rows, row - 2 * SLACK_ROWS), bisect_right(rows, row + 2 * SLACK_ROWS))


def _are_ends(first: Box, second: Box, cover: Box) -> bool:
    shared = -first.distance(second)
    is_one_band = shared >= _FILLED * max(first.columns, second.columns)
    is_covered = cover.skirt[0] <= first.high and first.low <= cover.skirt[1]
    # A packet between two others in their own band is a packet of its own.
    is_other = cover.columns > 1.5 * first.columns and cover.stop - first.stop > 2 * SLACK_ROWS
    return is_one_band and is_covered and is_other and _are_alike(first.level, second.level, 2)


def trains(boxes: list[Box], columns: int) -> list[Box]:
    """With the pulses or hops of one train as one box."""
    found: list[list[Box]] = []
    recent: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: box.start):
        recent = [train for train in recent if train[-1].stop + _LONGEST_PULSE >= box.start]
        train = next((train for train in recent if _follows(train[-1], box, columns)), None)
        if train:
            train.append(box)
        else:
            found.append([box])
            recent.append(found[-1])
    boxes = []
    for first, *others in found:
        is_close = bool(others) and others[0].start - first.stop <= SLACK_ROWS
        if is_close or len(others) + 1 >= _LEAST_PULSES:
            for other in others:
                first.take(other)
                first.is_train = True
            others = []
        boxes += [first, *others]
    return boxes


def _follows(last: Box, box: Box, columns: int) -> bool:
    pulses = sum(one.is_train or one.area <= _PULSE_CELLS for one in (last, box))
    if not pulses or not _are_alike(last.power, box.power, 3 * _ALIKE):
        return False
    pause = box.start - last.stop
    hop = last.distance(box)
    is_close = -SLACK_ROWS - min(last.rows, box.rows) * last.is_train <= pause <= SLACK_ROWS
    if pulses == 1 and max(last.columns, box.columns) > _WIDEST_SHIFT / 2:
        return hop < 0 and is_close
    # Longer ones are packets, and the time or the channels between them may be free.
    is_brief = last.is_train or min(last.rows, box.rows) <= _LONGEST_PULSE
    if hop < 0:
        return is_close or (is_brief and pause <= _LONGEST_PULSE)
    return pulses == 2 and is_close and is_brief and hop < _HOP * columns
