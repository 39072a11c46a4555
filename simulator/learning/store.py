"""Finished work on disk, named by the fingerprint of everything that it depends on."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from simulator.core.files import FilePath, read_sealed, write_sealed
from simulator.core.identity import VOLATILE, fingerprint, package_fingerprint
from simulator.detectors import Model, loading
from simulator.detectors.memory import AnyDetector


class Store:
    """A cache: a missing or damaged entry is computed again. Without a folder it keeps nothing."""

    def __init__(self, folder: FilePath | None = None) -> None:
        self.folder = None if folder is None else Path(folder)
        if self.folder:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ValueError(f"store: {folder} cannot be used as a folder ({error})") from None

    def _path(self, key: str, suffix: str) -> Path | None:
        if self.folder is None or VOLATILE in key:
            return None
        name = fingerprint(key, package_fingerprint())
        shelf = "models" if suffix == ".npz" else f"batches/{name[:2]}"
        return self.folder / shelf / f"{name}{suffix}"

    def get(self, key: str) -> Any:
        path = self._path(key, ".json")
        try:
            return path and json.loads(read_sealed(path, must_be_sealed=True))
        except ValueError:
            return None

    def put(self, key: str, value: Any) -> None:
        if path := self._path(key, ".json"):
            write_sealed(path, json.dumps(value).encode())

    def get_model(self, key: str, detector: AnyDetector) -> Model | None:
        path = self._path(key, ".npz")
        try:
            return loading.load(path, detector) if path else None
        except ValueError:
            return None

    def put_model(self, key: str, model: Model) -> None:
        if path := self._path(key, ".npz"):
            model.save(path)
