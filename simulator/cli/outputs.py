"""Tables, JSON and picture files."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.core.display import shown
from simulator.core.files import atomic
from simulator.scanning import Scan
from simulator.studies import results, summary
from simulator.studies.simulation import Run

PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps")
_MOST_ROWS = 20
_SCAN_TABLES: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "found_emissions": (
        "Emissions and steady lines",
        "strongest",
        lambda x: x.snr_db - 1000 * (x.kind != "emission"),
    ),
    "free": ("Holes", "largest", lambda x: (x.stop - x.start) * (x.high_hz - x.low_hz)),
    "channels": ("Channels", "busiest", lambda x: x.occupancy.fillna(0)),
}


def check_outputs(*outputs: tuple[Path | None, Sequence[str]]) -> None:
    """Refuse a file that could not be written now, not after the work."""
    for path, suffixes in outputs:
        if path and path.suffix.lower() not in suffixes:
            raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}")
        if path and (path.is_dir() or any(parent.is_file() for parent in path.parents)):
            raise ValueError(f"{path}: a file cannot be written there")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    # Wide enough for every digit, whatever the terminal is.
    Console(width=10_000).print(table)


def print_run(run: Run, all_metrics: bool) -> None:
    print(f"{run.model.label} on {run.scenario!r} for {run.duration_s:g} s, seed {run.seed}")
    rows = run.metrics.rows() if all_metrics else summary.in_words(run.metrics, run.scenario)
    columns = 4 if any(row.perfect for row in rows) else 3
    print_table(summary.HEADINGS[:columns], (row[:columns] for row in rows))
    if not all_metrics:
        print("--all-metrics prints the rest.")


def print_sweep(result: Any) -> None:
    """A row for each point, with the main variables."""
    columns = [*map(str, result["pd"].dims), "pd", "pd_low", "pd_high", "pfa"]
    if result["undecided_busy"].any() or result["undecided_idle"].any():
        columns += ["pd_overall", "pfa_overall", "undecided_busy", "undecided_idle"]
    others = ("auc", "hole_utilization", "interference", "throughput", "outage")
    columns += [name for name in others if name in result]
    if "packets_arrived" in result and result["packets_arrived"].any():
        columns += ["packet_delay_s", "drop_rate"]
    print_table(columns, results.table(result)[columns].itertuples(index=False))


def print_scan(found: Scan, tables: dict[str, Any]) -> None:
    """The metrics, and the rows that matter most of each table."""
    print(repr(found.recording))
    metrics = {name: value for name, value in found.metrics.items() if name != "reason"}
    print_table(("metric", "value"), metrics.items())
    for name, table in tables.items():
        title, adjective, size = _SCAN_TABLES[name]
        rows = table.loc[size(table).sort_values(kind="stable").index[::-1][:_MOST_ROWS]]
        _print_rows(title, adjective, rows.sort_index().to_dict("records"), len(table))
    longest = sorted(found.holes, key=lambda hole: hole.start - hole.stop)[: _MOST_ROWS // 2]
    stretches = [hole._asdict() for hole in sorted(longest)]
    _print_rows("Idle stretches of the whole band", "longest", stretches, len(found.holes))
    if found.reason:
        print(f"The scan {found.reason}.")
    elif not found.confirmed:
        print(
            "A signal like noise that fills the band and never stops is part of the floor. "
            "Name a quiet recording with --noise to rule it out."
        )


def _print_rows(title: str, adjective: str, rows: list[dict[str, Any]], count: int) -> None:
    some = f", of which the {len(rows)} {adjective} are" if len(rows) < count else ""
    print(f"{title}: {count:,}{some}")
    if rows:
        print_table(list(rows[0]), ([_digits(*cell) for cell in row.items()] for row in rows))


def _digits(name: str, value: Any) -> Any:
    """The ends of a short burst differ only in digits that a table usually drops."""
    return f"{value:,.7g}" if name.endswith("_s") and value == value else value


def draw_sweep(plots: Any, result: Any) -> Any:
    """Against the SNR, or else the longest numeric axis. Airtime alone would hide its cost."""
    sizes = result["pd"].sizes
    level = results.level_axis(result)

    def rank(name: Any) -> tuple[Any, ...]:
        return sizes[name] > 1, name == level, result[name].dtype.kind in "iuf", sizes[name]

    x = max(sizes, key=rank, default=None)
    if "hole_utilization" not in result:
        return plots.curves(result, "pd", x) if x else plots.roc(result)
    has_packets = result["packets_arrived"].any()
    names = ["pd", "interference", "hole_utilization"]
    names.append("packet_delay_s" if has_packets else "throughput")
    figure = plots.style.figure((11, 8))
    for ax, name in zip(figure.subplots(2, 2).flat, names, strict=True):
        plots.curves(result if x else result.expand_dims("point"), name, x or "point", ax)
    return figure


def print_json(value: Any) -> None:
    print(json.dumps(_without_nan(value), indent=2))


def _without_nan(value: Any) -> Any:
    """JSON has no NaN, so it becomes null."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def save_picture(path: Path, draw: Callable[[Any], Any]) -> None:
    """`draw` gets the plot module and returns an axes or a figure."""
    import matplotlib

    matplotlib.use("agg")
    from simulator import plot

    figure = draw(plot).figure
    with atomic(path) as partial:
        figure.savefig(partial, dpi=130)
