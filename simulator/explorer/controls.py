"""The explorer's sliders and menus. Each starts at the scenario's own value."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from bokeh.models import CustomJSTickFormatter
from panel import widgets

from simulator import channels, detectors, noise, signals
from simulator.core.display import label, shown
from simulator.explorer.choices import Choices

_WIDTH = 190
_STOPS: dict[str, tuple[str, tuple[float, ...]]] = {
    "users": ("Users", (*range(1, 11), 12, 16, 24, 32)),
    "samples": ("Samples", (50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)),
    "pfa": ("Pfa", (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)),
    "sample_rate_hz": ("Samples per second", (1e5, 2e5, 1e6, 2e6, 6e6, 10e6, 20e6)),
}
_MENUS: dict[str, Any] = {
    "detector": detectors.CATALOG,
    "signal": signals.CATALOG,
    "channel": channels.CATALOG,
    "noise": noise.CATALOG,
}
_NOBODY = "nothing"


class Controls:
    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        start = choices.start
        snrs_db = choices.snrs_db
        self._stops = {name: sorted({*x[1], getattr(start, name)}) for name, x in _STOPS.items()}
        self.sliders = {
            name: _slider(name, x, getattr(start, name)) for name, x in self._stops.items()
        }
        self.sliders["snr_db"] = widgets.FloatSlider(
            label="SNR (dB)",
            start=snrs_db[0],
            end=snrs_db[-1],
            step=0.5,
            value=choices.start_db,
            tooltips=False,
            width=_WIDTH,
        )
        self.menus = {name: _menu(name, getattr(start, name)) for name in _MENUS}
        rivals = [_NOBODY, *detectors.CATALOG]
        self.rival = widgets.Select(label="Compare with", options=rivals, width=_WIDTH)
        self._first = self._values()

    def rows(self) -> list[list[Any]]:
        sliders = [
            self.sliders[name] for name in ("users", "snr_db", "samples", "pfa", "sample_rate_hz")
        ]
        detector, *others = self.menus.values()
        return [sliders, [detector, self.rival, *others]]

    def watch(self, callback: Any) -> None:
        """A slider counts once it is let go."""
        for slider in self.sliders.values():
            slider.param.watch(callback, "value_throttled")
        for menu in (*self.menus.values(), self.rival):
            menu.param.watch(callback, "value")

    def choices(self) -> Choices:
        changes = {name: x for name, x in self._values().items() if x != self._first[name]}
        start = self._choices.start
        if changes and (start.received_dbm is not None or start.transmit_dbm is not None):
            # At a fixed power, another rate or signal would move the SNR away from its slider.
            changes["snr_db"] = self._values()["snr_db"]
        rival = None if self.rival.value == _NOBODY else self.rival.value
        return replace(self._choices, changes=changes, rival=rival)

    def _values(self) -> dict[str, Any]:
        places = {name: slider.value_throttled for name, slider in self.sliders.items()}
        places["snr_db"] = round(places["snr_db"], 9)  # the browser adds up its steps
        values = places | {name: stops[places[name]] for name, stops in self._stops.items()}
        return values | {name: menu.value for name, menu in self.menus.items()}


def _slider(name: str, stops: list[float], value: float) -> Any:
    """The browser writes its label. Panel's DiscreteSlider asks the server, and can fall behind."""
    texts = CustomJSTickFormatter(
        args={"texts": list(map(shown, stops))}, code="return texts[tick]"
    )
    place = {"end": len(stops) - 1, "value": stops.index(value), "tooltips": False}
    return widgets.IntSlider(label=_STOPS[name][0], format=texts, width=_WIDTH, **place)


def _menu(name: str, model: Any) -> Any:
    """A model that no name stands for gets an entry of its own."""
    catalog = _MENUS[name]
    # Making every detector would load torch, and a built-in one is labelled by its name.
    suspects = catalog.keys() & {label(model)} if name == "detector" else catalog
    own = next((x for x in suspects if catalog[x]() == model), f"as given: {label(model)}")
    options = list(catalog) if own in catalog else [own, *catalog]
    return widgets.Select(label=name.capitalize(), options=options, value=own, width=_WIDTH)
