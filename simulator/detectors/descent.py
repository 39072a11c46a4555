"""Gradient descent on cross-entropy, watched on held-out trials."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Int, Real, Weights
from simulator.core.devices import CPU
from simulator.core.progress import progress

_CURVE_POINTS = (8, 40)
_LEAST_GAIN = 1e-4
_VALUES_AT_ONCE = 2**18


def tensor(values: Any, network: Any, device: str = CPU) -> Any:
    """A copy of `values` in the network's own precision."""
    import torch

    held = [*network.parameters(), *network.buffers()]
    is_double = any(weights.dtype == torch.float64 for weights in held)
    return torch.tensor(values, dtype=torch.float64 if is_double else torch.float32, device=device)


def logits(network: Any, inputs: Any) -> Any:
    """One for each trial, from a module that gives one or two."""
    output = network(inputs)
    if not hasattr(output, "reshape"):
        kind = type(output).__name__
        raise ValueError(f"classifier: the module's `forward` must return a tensor, not a {kind}")
    if output.is_complex() or output.numel() not in (len(inputs), 2 * len(inputs)):
        raise ValueError(
            f"classifier: the module's `forward` must give 1 logit or 2 for each of {len(inputs)} "
            f"trials, not {output.dtype} {tuple(output.shape)}"
        )
    output = output.reshape(len(inputs), -1).to(inputs.dtype)
    return output[:, 0] if output.shape[1] == 1 else output[:, 1] - output[:, 0]


def scores(network: Any, inputs: Any) -> Any:
    """The same without gradients, a few trials at a time."""
    import torch

    room = _VALUES_AT_ONCE * (1 if inputs.device.type == CPU else 8)
    with torch.no_grad():
        pieces = inputs.split(max(1, room // math.prod(inputs.shape[1:])))
        return torch.cat([logits(network, piece) for piece in pieces])


def make_optimizer(choice: Any, parameters: list[Any], rate: float, decay: float) -> Any:
    import torch

    if choice is None:
        fused = not any(parameter.is_complex() for parameter in parameters)
        return torch.optim.Adam(parameters, lr=rate, weight_decay=decay, fused=fused)
    settings = {"lr": rate} | ({"weight_decay": decay} if decay else {})
    is_class = isinstance(choice, type)
    optimizer = choice(parameters, **settings) if is_class else choice(parameters)
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise ValueError(f"optimizer: it must return a torch optimizer, not {optimizer!r:.60}")
    return optimizer


@dataclass
class Descent:
    """One training of a network."""

    network: Any
    inputs: Any
    labels: Any
    held_out: Int
    shown: Int
    """As many training trials, whose loss the curve shows beside theirs."""
    thin: Callable[[Any], Any]
    """What happens to each batch of inputs before the network gets it."""

    def run(self, optimizer: Any, batches: Int, patience: int | None) -> Weights:
        """Step with a rate that falls to 0, and leave the network with its best weights."""
        first_rates = [group["lr"] for group in optimizer.param_groups]
        curve = []
        best_step = 0
        best_losses = np.full(1, np.inf)
        best_state = None
        for step, rows in enumerate(progress(batches, len(batches), "Learning"), 1):
            for group, rate in zip(optimizer.param_groups, first_rates, strict=True):
                group["lr"] = rate * (1 - (step - 1) / len(batches))
            self._step(optimizer, rows)
            if 1 < step < len(batches) and step % self._interval(batches, patience):
                continue
            losses = self._losses(self.held_out)
            curve.append([step, self._losses(self.shown).mean(), losses.mean()])
            if losses.mean() < best_losses.mean() - _LEAST_GAIN:
                best_step = step
                best_losses = losses
                best_state = copy.deepcopy(self.network.state_dict())
            if patience and step - best_step >= patience:
                break
        # After a whole descent the last weights are the calmest, unless they are clearly worse.
        gaps = losses - best_losses
        if step < len(batches) or gaps.mean() > 2 * gaps.std() / np.sqrt(len(gaps)):
            self.network.load_state_dict(best_state)
        return self.summary(curve)

    def summary(self, curve: list[list[float]] | None = None) -> Weights:
        """The curve of (step, training loss, held-out loss), and the AUC with its error."""
        from scipy.stats import rankdata

        if curve is None:
            curve = [[0, self._losses(self.shown).mean(), self._losses(self.held_out).mean()]]
        ranks = rankdata(self._scores(self.held_out).cpu().numpy())
        is_busy = self.labels[self.held_out].cpu().numpy() > 0
        pairs = max(1, is_busy.sum() * (~is_busy).sum())
        auc = 0.5 + (ranks[is_busy] - ranks.mean()).sum() / pairs
        by_chance = np.sqrt((len(ranks) + 1) / (12 * pairs))
        return {"curve": np.array(curve), "held_out_auc": np.array([auc, by_chance])}

    def _interval(self, batches: Int, patience: int | None) -> int:
        """The steps between checks, which should cost less than the steps do."""
        checks = int(np.clip(batches.size // (2 * len(self.held_out)), *_CURVE_POINTS))
        return max(1, min(len(batches) // checks, (patience or len(batches)) // 2))

    def _step(self, optimizer: Any, rows: Int) -> None:
        from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

        inputs = self.thin(self.inputs[rows])

        def loss() -> Any:
            optimizer.zero_grad()
            value = cross_entropy(logits(self.network, inputs), self.labels[rows])
            if not value.requires_grad:
                raise ValueError("classifier: no gradient leads back from the module's `forward`")
            value.backward()
            return value

        optimizer.step(loss)

    def _scores(self, rows: Int) -> Any:
        found = scores(self.network.eval(), self.inputs[rows])
        self.network.train()
        if not found.isfinite().all():
            raise ValueError(
                "classifier: the module's `forward` gave NaN or infinity in training. Look for a "
                "logarithm or a division in it, or lower learning_rate"
            )
        return found

    def _losses(self, rows: Int) -> Real:
        from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

        losses = cross_entropy(self._scores(rows), self.labels[rows], reduction="none")
        return losses.double().cpu().numpy()


def some_users(rng: Generator, inputs: Any) -> Any:
    """A random number of each trial's columns, so that a network learns to do with any."""
    import torch

    trials, users = inputs.shape
    chosen = rng.random((trials, users)).argsort(axis=1)[:, : rng.integers(users) + 1]
    return inputs.gather(1, torch.as_tensor(np.sort(chosen), device=inputs.device))
