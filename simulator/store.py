"""Finished work on disk, named by the fingerprint of everything that it depends on."""

import json
from pathlib import Path
from typing import Any

from simulator.core.files import FilePath, atomic
from simulator.core.identity import VOLATILE, fingerprint, source_fingerprint
from simulator.detectors import Model, storage
from simulator.detectors.composition import AnyDetector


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
        name = fingerprint(key, source_fingerprint())
        return (
            self.folder
            / ("models" if suffix == ".npz" else f"batches/{name[:2]}")
            / f"{name}{suffix}"
        )

    def get(self, key: str) -> Any:
        path = self._path(key, ".json")
        try:
            return path and json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def put(self, key: str, value: Any) -> None:
        if path := self._path(key, ".json"):
            with atomic(path) as partial:
                partial.write_text(json.dumps(value), encoding="utf-8")

    def get_model(self, key: str, detector: AnyDetector) -> Model | None:
        path = self._path(key, ".npz")
        try:
            return storage.load(path, detector) if path else None
        except ValueError:
            return None

    def put_model(self, key: str, model: Model) -> None:
        if path := self._path(key, ".npz"):
            model.save(path)
