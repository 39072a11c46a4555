"""The explorer's layout, and how it follows its controls."""

from __future__ import annotations

import asyncio
import html
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import panel
from panel import pane

from simulator.core.display import html_rows
from simulator.core.progress import watching_progress
from simulator.explorer.choices import Choices
from simulator.explorer.controls import Controls
from simulator.explorer.views import WIDTH, Views
from simulator.studies import summary
from simulator.studies.simulation import Run

_WORKER = ThreadPoolExecutor(1)
"""One for all pages, since the caches of trained models are not made for threads."""
CLOSING = threading.Event()
"""Ends the work under way, which Python would otherwise wait for."""
_LOOK_EVERY_S = 0.2
_PICTURES = {
    "timeline 0": "The first detector's run over time",
    "timeline 1": "The second detector's run over time",
    "curve": "Pd against the SNR",
    "manifold": "Idle and busy covariances on the manifold",
}
_TABLE = "td, th { padding: 1px 14px 1px 0; text-align: left; } h3 { margin: 0 0 4px; }"
_ALERT = {"background": "#FDECE4", "padding": "8px", "border-left": "4px solid #D55E00"}
_CODE = {"background": "#F4F4F4", "padding": "8px", "overflow-x": "auto"}


class _Outdated(BaseException):
    """Ends work on choices that have changed. As with an interrupt, nothing on the way stops it."""


class Page:
    def __init__(self, choices: Choices) -> None:
        self.controls = Controls(choices)
        self._views = Views()
        self._wanted = choices
        self._step = ("Starting", 0, 0)
        self._status = pane.Str("Starting", css_classes=["status"], width=190)
        self._bar = panel.indicators.Progress(width=400, visible=False, align="center")
        self._refusal = pane.HTML(css_classes=["refusal"], styles=_ALERT, visible=False)
        self._python = pane.Str(css_classes=["python"], styles=_CODE, width=WIDTH)
        self._metrics = [
            pane.HTML(css_classes=["metrics"], stylesheets=[_TABLE], width=WIDTH // 2 - 20)
            for _ in range(2)
        ]
        self._pictures = {
            name: pane.PNG(alt_text=text, margin=0) for name, text in _PICTURES.items()
        }
        pictures = list(self._pictures.values())
        self._results = panel.Column(
            panel.Row(*self._metrics),
            panel.Row(*pictures[:2]),
            panel.Row(*pictures[2:]),
            pane.HTML("<b>The same in Python</b>"),
            self._python,
        )
        self.layout = panel.Column(
            *(panel.Row(*row) for row in self.controls.rows()),
            panel.Row(self._status, self._bar),
            self._refusal,
            self._results,
        )
        self.controls.watch(self.redraw)

    def draw_now(self) -> None:
        """For a notebook, whose output then holds the first view."""
        for name, content in self._views.of(self._wanted):
            self._show(name, content)
        self._finish(None)

    async def redraw(self, *_: Any) -> None:
        """The work goes to a thread, so that the controls stay alive."""
        choices = self._wanted = self.controls.choices()
        self._step = ("Working", 0, 0)
        self._refusal.visible = False
        self._show_step()
        parts = self._views.of(choices)
        try:
            while part := await self._next(parts, choices):
                self._show(*part)
        except _Outdated:
            return
        except Exception as error:  # the user's own code may raise anything
            self._finish(_explained(error, choices))
        else:
            self._finish(None)

    async def _next(self, parts: Iterator[tuple[str, Any]], choices: Choices) -> Any:
        def watcher(title: str, done: int, total: int) -> None:
            if self._wanted is not choices or CLOSING.is_set():
                raise _Outdated
            self._step = (title, done, total)

        def work() -> Any:
            watcher("Working", 0, 0)
            with watching_progress(watcher):
                return next(parts, None)

        future = asyncio.wrap_future(_WORKER.submit(work))
        while not (await asyncio.wait([future], timeout=_LOOK_EVERY_S))[0]:
            self._show_step()
        if self._wanted is not choices:
            future.exception()  # so that asyncio does not report it as lost
            raise _Outdated
        return future.result()

    def _show_step(self) -> None:
        title, done, total = self._step
        self._status.object = f"{title}…"
        self._bar.param.update(value=100 * done // total if total > 1 else -1, visible=True)

    def _show(self, name: str, content: Any) -> None:
        if name == "python":
            self._python.object = content
        elif name == "runs":
            for table, run in zip(self._metrics, content, strict=False):
                table.object = _table(run)
            self._metrics[1].visible = self._pictures["timeline 1"].visible = len(content) > 1
            self._pictures["timeline 0"].width = WIDTH // len(content)
            self._results.visible = True
        else:
            self._pictures[name].object = content

    def _finish(self, refusal: str | None) -> None:
        """After a refusal the old plots go, since they are of other choices."""
        self._refusal.param.update(object=html.escape(refusal or ""), visible=bool(refusal))
        self._results.visible = not refusal
        self._bar.visible = False
        self._status.object = "Refused" if refusal else "Ready"


def _explained(error: Exception, choices: Choices) -> str:
    if not isinstance(error, ValueError):
        return f"{type(error).__name__}: {error}"
    if choices.start.trained and "detector" not in choices.changes:
        return f"{error}. Here, a name from the Detector menu trains anew"
    return str(error)


def _table(run: Run) -> str:
    title = run.label
    if run.scenario.noise_figure_db is not None and isinstance(run.scenario.snr_db, float):
        title += f" at {run.scenario.snr_db + run.scenario.noise_dbm:.1f} dBm"
    rows = [row[:3] for row in summary.in_words(run.metrics, run.scenario)]
    return f"<h3>{html.escape(title)}</h3>{html_rows(rows, summary.HEADINGS[:3])}"
