"""The user's files."""

from __future__ import annotations

import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from simulator.scenario import Scenario

_RUN_NAME = "coopsense_file"


def place_of(error: BaseException) -> str:
    """The last line of the user's file that an error passed through, if any."""
    places = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == _RUN_NAME
    ]
    return places[-1] if places else ""


def defined_in(file: Path, name: str) -> Any:
    """Run the user's Python file, as `python FILE` would, and take one of its variables."""
    if not file.is_file():
        raise ValueError(f"{file}: there is no such file")
    if file.suffix.lower() != ".py":
        raise ValueError(f"{file}: must be a Python file that defines `{name}`")
    sys.path.insert(0, str(file.absolute().parent))
    try:
        variables = runpy.run_path(str(file), run_name=_RUN_NAME)
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise ValueError(f"{place_of(error) or f'{file}: '}{cause}") from None
    if name not in variables:
        raise ValueError(f"{file}: it does not define `{name}`")
    return variables[name]


def base_scenario(file: Path | None) -> Scenario:
    scenario = Scenario() if file is None else defined_in(file, "scenario")
    if not isinstance(scenario, Scenario):
        raise ValueError(f"{file}: `scenario` must be a Scenario, not {type(scenario).__name__}")
    return scenario


def stretch(text: str) -> slice | None:
    """START:STOP in samples, or None if `text` is something else."""
    ends = [end.replace(",", "").replace("_", "") for end in text.split(":")]
    if len(ends) == 2 and all(end.isdecimal() or not end for end in ends):
        return slice(*(int(end) if end else None for end in ends))
    if not Path(text).is_file():
        raise ValueError(f"--noise: {text} is neither a file nor START:STOP in whole samples")
    return None
