"""A data set that a torch DataLoader draws as it goes. Importing this loads torch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from simulator.detectors.features import IQ


class Stream(IterableDataset[tuple[torch.Tensor, torch.Tensor]]):
    """Each pass gives the same trials. A loader's workers share them out."""

    def __init__(self, examples: Any) -> None:
        self._examples = examples

    def __len__(self) -> int:
        return self._examples.trials

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        worker = get_worker_info()
        first, step = (worker.id, worker.num_workers) if worker else (0, 1)
        for chunk in range(first, self._examples.chunks, step):
            drawn = self._examples.draw(chunk)
            iq = torch.from_numpy(IQ()(drawn["iq"], None))
            yield from zip(iq, torch.from_numpy(drawn["busy"]).float(), strict=True)
