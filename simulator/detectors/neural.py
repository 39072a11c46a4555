"""Classifiers that are torch networks, trained on cross-entropy."""

import copy
import itertools
import threading
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Bool, Real, Weights
from simulator.core.devices import one_thread
from simulator.core.models import Count, NonNegative, Positive, model
from simulator.detectors.classifiers import Classifier, Scorer, seed_from

_BATCH = 512
_CURVE_POINTS = 40
_HELD_OUT = 0.1
_MOST_EPOCHS = 64
"""A small training set gets fewer steps, or the network would learn it by heart."""
_GLOBAL_SEED = threading.Lock()
"""torch draws initial weights from one generator, which a Dask worker's threads share."""


class Neural(Classifier):
    """A network from (trials, features) to one logit for each trial."""

    steps: int
    learning_rate: float
    weight_decay: float

    def build(self, inputs: int) -> Any:
        raise NotImplementedError

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        import torch

        order = rng.permutation(len(busy))
        x, y = (
            torch.tensor(part[order], dtype=torch.float32, device=device)
            for part in (features, busy)
        )
        held = max(1, int(_HELD_OUT * len(busy)))
        steps = min(self.steps, max(100, _MOST_EPOCHS * len(busy) // _BATCH))
        batches = torch.tensor(rng.integers(held, len(busy), (steps, _BATCH)), device=device)
        with _GLOBAL_SEED, one_thread(), torch.random.fork_rng(), torch.enable_grad():
            torch.manual_seed(seed_from(rng))
            network = self.build(features.shape[1]).to(device)
            curve = self._descend(network, x, y, batches, held)
        state = {
            f"network.{name}": value.cpu().numpy() for name, value in network.state_dict().items()
        }
        return {**state, "curve": np.array(curve), "inputs": np.array(features.shape[1])}

    def _descend(self, network: Any, x: Any, y: Any, batches: Any, held: int) -> list[list[float]]:
        """Adam with a falling rate. Returns (step, training loss, held-out loss) along the way."""
        import torch

        def loss(rows: Any) -> Any:
            logits = _logits(network, x[rows])
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, y[rows])

        optimizer = torch.optim.Adam(
            network.parameters(), weight_decay=self.weight_decay, fused=True
        )
        curve = []
        for step, rows in enumerate(batches, 1):
            optimizer.param_groups[0]["lr"] = self.learning_rate * (1 - (step - 1) / len(batches))
            optimizer.zero_grad()
            loss(rows).backward()
            optimizer.step()
            if step == 1 or step % max(1, len(batches) // _CURVE_POINTS) == 0:
                network.eval()
                with torch.no_grad():
                    curve.append(
                        [step, float(loss(slice(held, 2 * held))), float(loss(slice(held)))]
                    )
                network.train()
        return curve

    def scorer(self, weights: Weights) -> Scorer:
        import torch

        with _GLOBAL_SEED, torch.random.fork_rng():
            network = self.build(int(weights["inputs"]))
        names = network.state_dict()
        network.load_state_dict({name: torch.tensor(weights[f"network.{name}"]) for name in names})
        return partial(_torch_score, network.eval())


def _logits(network: Any, features: Any) -> Any:
    output = network(features).reshape(len(features), -1)
    if output.shape[1] > 2:
        raise ValueError(f"classifier: the module must give 1 logit or 2, not {output.shape[1]}")
    return output[:, 0] if output.shape[1] == 1 else output[:, 1] - output[:, 0]


def _torch_score(network: Any, features: Real) -> Real:
    import torch

    with one_thread(), torch.inference_mode():
        return _logits(network, torch.tensor(features, dtype=torch.float32)).double().numpy()


@model
class DNN(Neural):
    """A fully connected network."""

    hidden: tuple[Annotated[Count, Field(le=4096)], ...] = (9, 7, 5)
    activation: Literal["tanh", "sigmoid"] = "tanh"
    steps: Annotated[Count, Field(le=100_000)] = 1000
    learning_rate: Positive = 0.02
    weight_decay: NonNegative = 1e-4

    def build(self, inputs: int) -> Any:
        from torch import nn

        activation = nn.Tanh if self.activation == "tanh" else nn.Sigmoid
        sizes = itertools.pairwise([inputs, *self.hidden, 1])
        layers = [layer for size in sizes for layer in (nn.Linear(*size), activation())]
        return nn.Sequential(*layers[:-1])

    def scorer(self, weights: Weights) -> Scorer:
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


@model
class CNN(Neural):
    """A small convolutional network on the two images of `features.Covariance`."""

    filters: Count = 8
    steps: Annotated[Count, Field(le=100_000)] = 600
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 1e-4

    def build(self, inputs: int) -> Any:
        from torch import nn

        side = round((inputs / 2) ** 0.5)
        if 2 * side**2 != inputs:
            raise ValueError("classifier: CNN needs the images of features.Covariance()")
        return nn.Sequential(
            nn.Unflatten(1, (2, side, side)),
            nn.Conv2d(2, self.filters, 3, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(self.filters * side**2, 16),
            nn.Tanh(),
            nn.Linear(16, 1),
        )


@model
class Torch(Neural):
    """Any torch module that gives one logit, or two with the busy one last. A copy is trained."""

    module: Any
    steps: Annotated[Count, Field(le=100_000)] = 1000
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0
    keep_initial_weights: bool = False
    """By default they are drawn anew from the seed, so that the seed alone fixes the result."""

    def build(self, inputs: int) -> Any:
        import torch

        network = copy.deepcopy(self.module)
        squashing = torch.nn.Sigmoid | torch.nn.Softmax
        if isinstance(network, torch.nn.Sequential) and isinstance(network[-1], squashing):
            del network[-1]  # the loss and the boundary at 0 need logits
        try:
            network.eval()(torch.zeros(2, inputs))  # also sizes lazy layers
        except RuntimeError as error:
            raise ValueError(
                f"classifier: the module must take {inputs} features, a number that may depend on "
                f"how many reports arrive (nn.LazyLinear adapts): {error}"
            ) from None
        for layer in [] if self.keep_initial_weights else network.modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        return network.train()
