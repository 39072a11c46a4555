"""Classifiers that are torch networks, trained on cross-entropy."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Bool, Real, Weights
from simulator.core.devices import CPU, one_thread
from simulator.core.models import model
from simulator.core.randomness import seed_from, seeded_torch
from simulator.core.validation import Count, NonNegative, Positive
from simulator.detectors.classifiers import Classifier

_BATCH = 512
_CURVE_POINTS = 40
_HELD_OUT = 0.1
_MOST_EPOCHS = 64
"""A small training set gets fewer steps, or the network would learn it by heart."""


class Neural(Classifier):
    """The base of a network from (trials, features) to one logit a trial. Define `build`."""

    steps: int
    learning_rate: float
    weight_decay: float

    def build(self, inputs: int) -> Any:
        """A new torch module for so many features, with weights from torch's generator."""
        raise NotImplementedError

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        import torch

        order = rng.permutation(len(busy))
        held = max(1, int(_HELD_OUT * len(busy)))
        steps = min(self.steps, max(100, _MOST_EPOCHS * len(busy) // _BATCH))
        batches = torch.tensor(rng.integers(held, len(busy), (steps, _BATCH)), device=device)
        with seeded_torch(seed_from(rng), device), one_thread(), torch.enable_grad():
            network = self.build(features.shape[1]).to(device)
            inputs = _tensor(features[order], network, device)
            labels = _tensor(busy[order], network, device)
            curve = self._descend(network, inputs, labels, batches, held)
        state = {f"network.{name}": x.cpu().numpy() for name, x in network.state_dict().items()}
        return {**state, "curve": np.array(curve), "inputs": np.array(features.shape[1])}

    def _descend(
        self, network: Any, inputs: Any, labels: Any, batches: Any, held: int
    ) -> list[list[float]]:
        """Adam with a falling rate. Returns (step, training loss, held-out loss) along the way."""
        import torch

        def loss(rows: Any) -> Any:
            logits = _logits(network, inputs[rows])
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[rows])

        def progress(step: int) -> list[float]:
            network.eval()
            with torch.no_grad():
                losses = [float(loss(slice(held, 2 * held))), float(loss(slice(held)))]
            network.train()
            return [step, *losses]

        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        if not trainable:
            return [progress(0)]
        fused = not any(parameter.is_complex() for parameter in trainable)
        optimizer = torch.optim.Adam(trainable, weight_decay=self.weight_decay, fused=fused)
        curve = []
        for step, rows in enumerate(batches, 1):
            optimizer.param_groups[0]["lr"] = self.learning_rate * (1 - (step - 1) / len(batches))
            optimizer.zero_grad()
            loss(rows).backward()
            optimizer.step()
            if step == 1 or step % max(1, len(batches) // _CURVE_POINTS) == 0:
                curve.append(progress(step))
        return curve

    def scorer(self, weights: Weights) -> Callable[[Real], Real]:
        import torch

        with seeded_torch(0):
            network = self.build(int(weights["inputs"]))
        names = network.state_dict()
        network.load_state_dict({name: torch.tensor(weights[f"network.{name}"]) for name in names})
        return partial(_torch_score, network.eval())

    def probe(self, features: Real) -> Real:
        with one_thread(torch=True), seeded_torch(0):
            return _torch_score(self.build(features.shape[1]).eval(), features)


def _tensor(values: Any, network: Any, device: str = CPU) -> Any:
    """`values` in the network's own precision."""
    import torch

    held = [*network.parameters(), *network.buffers()]
    is_double = any(tensor.dtype == torch.float64 for tensor in held)
    return torch.tensor(values, dtype=torch.float64 if is_double else torch.float32, device=device)


def _logits(network: Any, features: Any) -> Any:
    output = network(features).reshape(len(features), -1).to(features.dtype)
    if output.shape[1] > 2:
        raise ValueError(f"classifier: the module must give 1 logit or 2, not {output.shape[1]}")
    return output[:, 0] if output.shape[1] == 1 else output[:, 1] - output[:, 0]


def _torch_score(network: Any, features: Real) -> Real:
    import torch

    with one_thread(), torch.inference_mode():
        return _logits(network, _tensor(features, network)).double().numpy()


@model(tag="detectors.DNN")
class DNN(Neural):
    """A fully connected network.

    Args:
        hidden: The width of each hidden layer.
        activation: "tanh" or "sigmoid".
        steps: The steps of Adam, on 512 trials each. A small training set gets fewer.
        learning_rate: Adam's first rate, which falls to 0.
        weight_decay: Adam's penalty on the weights.
    """

    hidden: tuple[Annotated[Count, Field(le=4096)], ...] = (9, 7, 5)
    activation: Literal["tanh", "sigmoid"] = "tanh"
    steps: Annotated[Count, Field(le=100_000)] = 1000
    learning_rate: Positive = 0.02
    weight_decay: NonNegative = 1e-4

    def build(self, inputs: int) -> Any:
        from torch import float32, nn

        activation = nn.Tanh if self.activation == "tanh" else nn.Sigmoid
        sizes = itertools.pairwise([inputs, *self.hidden, 1])
        layers: list[nn.Module] = []
        for size in sizes:
            layers += [nn.Linear(*size, dtype=float32), activation()]
        return nn.Sequential(*layers[:-1])

    def scorer(self, weights: Weights) -> Callable[[Real], Real]:
        """In NumPy, so that a trained model does not pay for importing torch."""
        return partial(self.score, weights)

    def score(self, weights: Weights, features: Real) -> Real:
        values = features.T
        for layer in range(0, 2 * len(self.hidden) + 1, 2):
            if layer:
                values = (
                    np.tanh(values) if self.activation == "tanh" else (1 + np.tanh(values / 2)) / 2
                )
            values = weights[f"network.{layer}.weight"].astype(float) @ values
            values += weights[f"network.{layer}.bias"][:, None]
        return values[0]


@model(tag="detectors.CNN")
class CNN(Neural):
    """A small convolutional network on the two images of `features.Covariance`.

    Args:
        filters: The 3 × 3 filters of its one convolution.
        steps: The steps of Adam, on 512 trials each. A small training set gets fewer.
        learning_rate: Adam's first rate, which falls to 0.
        weight_decay: Adam's penalty on the weights.
    """

    filters: Count = 8
    steps: Annotated[Count, Field(le=100_000)] = 600
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 1e-4

    def build(self, inputs: int) -> Any:
        from torch import float32, nn

        side = round((inputs / 2) ** 0.5)
        if 2 * side**2 != inputs:
            raise ValueError("classifier: CNN needs the images of features.Covariance()")
        return nn.Sequential(
            nn.Unflatten(1, (2, side, side)),
            nn.Conv2d(2, self.filters, 3, padding=1, dtype=float32),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(self.filters * side**2, 16, dtype=float32),
            nn.Tanh(),
            nn.Linear(16, 1, dtype=float32),
        )


@model(tag="detectors.Torch")
class Torch(Neural):
    """Any torch module. A copy is trained, in the module's own precision.

    Args:
        module: From (trials, features) to one logit, or two with the busy one last.
        steps: The steps of Adam, on 512 trials each. A small training set gets fewer.
        learning_rate: Adam's first rate, which falls to 0.
        weight_decay: Adam's penalty on the weights.
        keep_initial_weights: Start from the module's weights. By default all that are trainable
            are drawn anew, so that the seed alone fixes the result.
    """

    module: Any
    steps: Annotated[Count, Field(le=100_000)] = 1000
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0
    keep_initial_weights: bool = False

    def build(self, inputs: int) -> Any:
        import torch

        network = copy.deepcopy(self.module).cpu()
        if any(x.dtype in (torch.float16, torch.bfloat16) for x in network.parameters()):
            network = network.float()
        squashing = torch.nn.Sigmoid | torch.nn.Softmax
        if isinstance(network, torch.nn.Sequential) and isinstance(network[-1], squashing):
            del network[-1]  # the loss and the boundary at 0 need logits
        try:
            with torch.no_grad():  # this also sizes lazy layers
                network.eval()(_tensor(np.zeros((2, inputs)), network))
        except RuntimeError as error:
            raise ValueError(
                f"classifier: the module must take {inputs} features, a number that may depend on "
                f"how many reports arrive (nn.LazyLinear adapts): {error}"
            ) from None
        if not self.keep_initial_weights:
            _redraw(network)
        return network.train()


def _redraw(network: Any) -> None:
    """Draw every trainable weight anew, so that nothing is left of how the module was made."""
    import torch

    frozen = {
        name: weights.detach().clone()
        for name, weights in network.named_parameters()
        if not weights.requires_grad
    }
    with torch.no_grad():
        # A bare parameter has no layer to reset it. Round values, such as ones, were not drawn.
        for weights in network.parameters():
            if weights.is_complex() or not torch.equal(weights, weights.round(decimals=2)):
                bound = max(weights.shape[-1:], default=1) ** -0.5
                weights.uniform_(-bound, bound)
        for layer in reversed(list(network.modules())):  # as when made: a parent has the last word
            for name in ("reset_parameters", "_reset_parameters"):
                if hasattr(layer, name):
                    getattr(layer, name)()
    network.load_state_dict(frozen, strict=False)
