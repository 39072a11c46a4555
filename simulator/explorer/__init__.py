"""A page on which sliders and menus redraw a scenario's plots. It needs the extra `explore`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from simulator.core.extras import importing
from simulator.core.randomness import Streams
from simulator.core.validation import Index, checked
from simulator.explorer.choices import Choices
from simulator.scenario import Scenario
from simulator.scenario.definition import current

_LOOPBACK = "127.0.0.1"
_HIGHEST_PORT = 65_535


def explore(scenario: Scenario | None = None, seed: int = 0) -> Any:
    """Sliders and menus that redraw a scenario's timeline, manifold, metrics and Pd curve.

    Make it the last line of a notebook's cell. From a terminal, use `coopsense explore`.

    Args:
        scenario: What to start from. By default that is `Scenario()`.
        seed: Fixes every number.
    """
    origin = "sim.Scenario()" if scenario is None else "scenario"
    choices = Choices(current(scenario or Scenario()), origin, Streams(seed).seed)
    panel = _panel()
    from simulator.explorer.page import Page

    panel.extension(inline=True)  # or the notebook would fetch its scripts from the internet
    page = Page(choices)
    page.draw_now()
    return page.layout


def serve(scenario: Scenario, file: Path | None, seed: int, port: int, opens_browser: bool) -> None:
    """Until it is interrupted. Each browser tab gets a page of its own."""
    if checked("port", port, Index) > _HIGHEST_PORT:
        raise ValueError(f"port: the highest is {_HIGHEST_PORT}")
    origin = f'runpy.run_path({str(file)!r})["scenario"]' if file else "sim.Scenario()"
    choices = Choices(scenario, origin, Streams(seed).seed)
    panel = _panel()
    from simulator.explorer.page import CLOSING, Page

    def new_page() -> Any:
        page = Page(choices)
        panel.state.onload(page.redraw)
        return page.layout

    server = panel.serve(
        new_page, port, _LOOPBACK, title="coopsense", show=False, start=False, verbose=False
    )
    server.start()
    print(f"Open http://localhost:{server.port}, and press Ctrl+C here to stop.", flush=True)
    if opens_browser:
        server.io_loop.add_callback(server.show, "/")
    with suppress(KeyboardInterrupt):
        server.io_loop.start()
    CLOSING.set()
    print("Stopping after the step under way.", flush=True)


def _panel() -> Any:
    with importing("explore", "the explorer"):
        import panel

    return panel
