"""What a strong emission causes without being sent: splatter beside it, and ringing after it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from simulator.scanning.search.boxes import CLICK, CONTRAST, DEPTH, DROWNED, Box
from simulator.scanning.search.merging import SLACK_ROWS
from simulator.scanning.search.spectrograms import Cells

_FAINT = 30
_FLECK = 20
_SHARE = 16
"""Splatter with more than one part in this of the energy is a part of the emission."""
_OWN_CELLS = 1500
"""A box of this size is no mere fleck of a neighbour's splatter."""
_GLITCH = 20
"""A jump of phase, seen through its fall-off, over a sudden start."""
_PACKET_ROWS = 128
_NEAR_DC = 0.02
_DECAY = 1.4
_LEAST_RINGING_ROWS = 12


def without_splatter(boxes: list[Box], kind: Cells) -> tuple[list[Box], list[Box]]:
    """The emissions, and the splatter that could hide or be another one.

    Splatter with a real share of the energy widens its emission.
    """
    boxes = sorted(boxes, key=lambda box: box.start)
    starts = [box.start for box in boxes]
    is_own = [True] * len(boxes)
    doubtful = []
    for index in sorted(range(len(boxes)), key=lambda index: -boxes[index].energy):
        host = boxes[index]  # even if it is splatter, since that has splatter of its own
        slack = 2 * SLACK_ROWS + host.rows // 2
        during = range(bisect_left(starts, host.start - slack), bisect_right(starts, host.stop))
        # Outwards, since each lobe widens the skirt.
        others = [
            x for x in during if is_own[x] and x != index and boxes[x].stop < host.stop + slack
        ]
        for other in sorted(others, key=lambda other: host.distance(boxes[other])):
            box = boxes[other]
            if not _is_splatter(host, box, kind):
                continue
            if _stands_alone(host, box, kind) and not any(
                _mirror(host, box, boxes[x]) for x in others
            ):
                continue
            is_own[other] = False
            is_beside = _gap(host.skirt, box) <= max(host.columns / 2, 2)
            has_share = box.energy * _SHARE > host.energy and box.level * DEPTH > host.level
            if is_beside and has_share and is_own[index]:
                host.take(box)
                continue
            if is_beside and 2 * box.rows > host.rows:
                host.skirt = (min(host.skirt[0], box.low), max(host.skirt[1], box.high))
            if box.level > DROWNED or (
                box.contrast > CONTRAST and not (is_beside and _is_small(box))
            ):
                doubtful.append(box)
    return [box for box, own in zip(boxes, is_own, strict=True) if own], doubtful


def _stands_alone(host: Box, box: Box, kind: Cells) -> bool:
    """Whether it is large and beside a clean host, as the next channel is."""
    is_apart = host.distance(box) > 0 and not _wraps(host, box, kind)
    return is_apart and not host.is_dirty and not _is_small(box) and box.level > 1


def _mirror(host: Box, box: Box, other: Box) -> bool:
    """Side lobes come in pairs."""
    is_opposite = (other.low - host.low) * (box.low - host.low) < 0
    is_as_far = abs(host.distance(other) - host.distance(box)) <= 2 + host.columns / 4
    is_alike = box.level / 2 < other.level < box.level * 2 and box.power / 4 < other.power
    return is_opposite and is_as_far and is_alike


def _gap(columns: tuple[int, int], box: Box) -> int:
    return max(box.low - columns[1], columns[0] - box.high)


def _is_splatter(host: Box, box: Box, kind: Cells) -> bool:
    """Splatter lies within its emission's time. It shares its edges, or is small or buried."""
    near = SLACK_ROWS + 1 + min(box.blur, box.rows / 4)
    outside = max(host.start - box.start, box.stop - host.stop)
    if outside > near + box.rows / 20 or box.energy > host.energy:
        return False
    if 3 * host.shared_rows(box) < box.rows - SLACK_ROWS:  # it comes before or after
        return False
    starts_too = abs(box.start - host.start) <= near
    stops_too = abs(box.stop - host.stop) <= near
    # The ends of the recording cut everything alike, so they are no evidence.
    shares_edge = starts_too and host.start > SLACK_ROWS
    shares_edge |= stops_too and host.stop < kind.rows - SLACK_ROWS
    if _is_click(host, box) or (
        starts_too and stops_too and _is_lobe(host, box, kind, shares_edge)
    ):
        return True
    if _gap(host.skirt, box) > 2:
        is_packet = host.is_dirty and host.rows <= _PACKET_ROWS
        is_fleck = is_packet and box.power * _FLECK < host.power
        return _is_small(box) and (is_fleck or _wraps(host, box, kind))
    if shares_edge and (_is_faint(host, box) or _is_small(box) or host.distance(box) < 0):
        return True
    return not _crosses(host, box) and _is_buried(host, box)


def _is_lobe(host: Box, box: Box, kind: Cells, shares_edge: bool) -> bool:
    """Whether a box with the same timing is a side lobe, a second tone, a harmonic or an image."""
    is_weaker = box.level * 4 < host.level
    if not shares_edge:
        return is_weaker and _gap(host.drowned, box) <= 2
    is_side_lobe = is_weaker and _gap(host.skirt, box) <= host.columns / 2
    is_second_tone = _gap(host.skirt, box) <= 2 and host.distance(box) < 4 * host.columns
    # Only a transmitter or a receiver that splatters also makes harmonics and images.
    is_copy = host.is_dirty and (is_second_tone or _is_faint(host, box))
    return is_side_lobe or is_copy or _wraps(host, box, kind)


def _is_buried(host: Box, box: Box) -> bool:
    """Whether a box on the skirt is too small or too faint to be told from it."""
    is_fleck = _is_small(box) and (box.power * 10 < host.power or host.distance(box) <= 0)
    is_drowned = host.drowned[0] <= (box.low + box.high) / 2 <= host.drowned[1]
    is_attached = host.distance(box) < 3 * host.is_dirty or box.level < 1 + host.is_dirty
    is_under = _is_faint(host, box) and (is_drowned or is_attached)
    is_inside = host.low <= box.low and box.high <= host.high
    return is_fleck or is_under or is_inside or box.level * DEPTH**2 < host.contrast


def _is_click(host: Box, box: Box) -> bool:
    """Whether a brief box is no more than a glitch of the host can spread so far."""
    farthest = max(host.low - box.low, box.high - host.high, 1)
    is_faint = box.level < _GLITCH * CLICK * host.power / farthest**2
    falls_away = box.is_dirty and host.distance(box) < 0 and box.energy * 10 < host.power
    return box.rows <= SLACK_ROWS and (is_faint or falls_away)


def _crosses(host: Box, box: Box) -> bool:
    """Whether it is a burst across a carrier."""
    return 10 * box.rows < host.rows and box.columns > 4 * (host.skirt[1] - host.skirt[0])


def _wraps(host: Box, box: Box, kind: Cells) -> bool:
    """What spills over one edge of the band comes back at the other."""
    span = max(host.skirt[1] - box.low, box.high - host.skirt[0])
    return span >= kind.columns - 4 and box.power * 10 < host.power


def _is_faint(host: Box, box: Box) -> bool:
    return box.level * _FAINT < max(host.level, host.contrast)


def _is_small(box: Box) -> bool:
    return box.area < _OWN_CELLS


def without_ringing(boxes: list[Box], dc: int, columns: int) -> tuple[list[Box], list[Box]]:
    """The emissions, and what dies away near DC straight after a much stronger one."""
    reach = max(_NEAR_DC * columns, 4)
    near_dc = [box for box in boxes if dc - reach <= box.low and box.high <= dc + 1 + reach]
    by_stop = sorted(boxes, key=lambda box: box.stop) if near_dc else []
    stops = [box.stop for box in by_stop]
    ringing: dict[int, Box] = {}
    for box in sorted(near_dc, key=lambda box: -box.power):
        first = bisect_left(stops, box.start - 2 * SLACK_ROWS)
        for before in by_stop[first : bisect_right(stops, box.stop + SLACK_ROWS)]:
            is_cause = before.power > DEPTH * box.power and _dies_away(box)
            is_earlier = before is not box and before.start - SLACK_ROWS <= box.start
            if is_earlier and (is_cause or id(before) in ringing):
                ringing[id(box)] = box
    return [box for box in boxes if id(box) not in ringing], list(ringing.values())


def _dies_away(box: Box) -> bool:
    return box.rows >= _LEAST_RINGING_ROWS and box.fading > _DECAY
