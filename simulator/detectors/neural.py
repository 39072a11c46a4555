"""Classifiers that are torch networks, trained on cross-entropy."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Bool, Real, Weights
from simulator.core.devices import CPU, one_thread, repeatable, scoring_device
from simulator.core.models import model
from simulator.core.randomness import seed_from, seeded_torch
from simulator.core.validation import Count, NonNegative, Positive, Rate
from simulator.detectors import descent
from simulator.detectors.classifiers import Classifier

Steps = Annotated[Count, Field(le=100_000)]

_BATCHES = (32, 512)
_BATCH_VALUES = 2**18
_MOST_HELD_OUT = 4000
_BEYOND_CHANCE = 2.5
_TOO_UNSURE = 0.25
"""An AUC that chance alone could raise by so much says little."""


@model(tag="detectors.Neural")
class Neural(Classifier):
    """The base of a network from (trials, ...) to one logit a trial. Define `build`.

    Args:
        steps: The most steps of the optimizer. A very small training set gets fewer.
        learning_rate: The first rate, which falls to 0.
        weight_decay: The penalty on the weights.
        batch_size: The trials in a step. By default that is 512, or down to 32 of large inputs.
        validation: The share of the trials, up to 4,000, that is held out to watch training on.
        patience: Stop when so many steps have not lowered the held-out loss, and go back to the
            best weights. None never stops early.
        optimizer: A class from `torch.optim`, or a function from the parameters to an optimizer
            with settings of its own. None is Adam.
    """

    _: KW_ONLY
    batch_size: Annotated[Count, Field(le=2**16)] | None = None
    validation: Rate = 0.1
    patience: Count | None = 1000
    optimizer: Callable[..., Any] | None = None
    most_epochs: ClassVar[int] = 64
    steps = 1000
    learning_rate = 0.01
    weight_decay = 0.0

    def __post_init__(self) -> None:
        if self.optimizer is None or isinstance(self.optimizer, type):
            return
        for name in ("learning_rate", "weight_decay"):
            if getattr(self, name) != getattr(type(self), name):
                raise ValueError(f"{name}: your `optimizer` function sets it, so give it there")

    def build(self, shape: tuple[int, ...]) -> Any:
        """A new torch module for inputs of this shape, with weights from torch's generator."""
        raise NotImplementedError

    def shaped(self, features: Real) -> Real:
        return features

    def batch_limits(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The least and the most trials in a step, where `batch_size` is not given."""
        return _BATCHES

    def adapt(self, network: Any, inputs: Any) -> None:
        """Set what the network takes from its training inputs before the first step."""

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        import torch

        order = rng.permutation(len(busy))
        held = int(np.clip(self.validation * len(busy), 1, _MOST_HELD_OUT))
        usual = np.clip(_BATCH_VALUES // features[0].size, *self.batch_limits(features.shape[1:]))
        size = self.batch_size or int(usual)
        steps = min(self.steps, max(100, self.most_epochs * len(busy) // size))
        batches = order[rng.integers(held, len(busy), (steps, size))]
        thin: Any = partial(descent.some_users, rng) if self.any_users else lambda inputs: inputs
        with (
            seeded_torch(seed_from(rng), device),
            one_thread(),
            repeatable(device),
            torch.enable_grad(),
        ):
            network = self.build(features.shape[1:]).to(device)
            inputs = descent.tensor(features, network, device)
            labels = descent.tensor(busy, network, device)
            self.adapt(network, inputs)
            training = descent.Descent(
                network, inputs, labels, order[:held], order[held:][:held], thin
            )
            trainable = [weights for weights in network.parameters() if weights.requires_grad]
            if trainable:
                settings = (self.learning_rate, self.weight_decay)
                optimizer = descent.make_optimizer(self.optimizer, trainable, *settings)
                summary = training.run(optimizer, batches, self.patience)
            else:
                summary = training.summary()
        state = {f"network.{name}": x.cpu().numpy() for name, x in network.state_dict().items()}
        return {**state, **summary, "inputs": np.array(features.shape[1:])}

    def doubt(self, weights: Weights) -> str | None:
        auc, by_chance = weights.get("held_out_auc", (1, 0))
        if auc > 0.5 + _BEYOND_CHANCE * by_chance:
            return None
        if _BEYOND_CHANCE * by_chance > _TOO_UNSURE:
            return "too few trials are held out to tell whether the network has learned: use more"
        return (
            f"the network has learned nothing: on held-out trials its AUC is {auc:.2f}, where "
            "chance gives 0.5. Try more trials or steps, another learning_rate, or higher "
            "train_snr_db"
        )

    def scorer(self, weights: Weights) -> Callable[[Real], Real]:
        import torch

        with seeded_torch(0):
            network = self.build(tuple(np.atleast_1d(weights["inputs"]).tolist()))
        names = network.state_dict()
        network.load_state_dict({name: torch.tensor(weights[f"network.{name}"]) for name in names})
        return _Scores(network.eval())

    def probe(self, features: Real) -> Real:
        with one_thread(torch=True), seeded_torch(0):
            return _torch_score(self.build(features.shape[1:]).eval(), features, CPU)


class _Scores:
    """A trained network's scores, by a copy of it on the device in use."""

    def __init__(self, network: Any) -> None:
        self._copies = {CPU: network}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Scores, (self._copies[CPU],)

    def __call__(self, features: Real) -> Real:
        device = scoring_device()
        if device not in self._copies:
            self._copies[device] = copy.deepcopy(self._copies[CPU]).to(device)
        return _torch_score(self._copies[device], features, device)


def _torch_score(network: Any, features: Real, device: str) -> Real:
    with one_thread(), repeatable(device):
        scores = descent.scores(network, descent.tensor(features, network, device))
        return scores.double().numpy(force=True)


@model(tag="detectors.DNN")
class DNN(Neural):
    """A fully connected network. `Neural` explains the settings of its training.

    Args:
        hidden: The width of each hidden layer.
        activation: "tanh" or "sigmoid".
    """

    hidden: tuple[Annotated[Count, Field(le=4096)], ...] = (9, 7, 5)
    activation: Literal["tanh", "sigmoid"] = "tanh"
    steps: Steps = 1000
    learning_rate: Positive = 0.02
    weight_decay: NonNegative = 1e-4

    def shaped(self, features: Real) -> Real:
        return features.reshape(len(features), -1)

    def build(self, shape: tuple[int, ...]) -> Any:
        from torch import float32, nn

        activation = nn.Tanh if self.activation == "tanh" else nn.Sigmoid
        sizes = itertools.pairwise([*shape, *self.hidden, 1])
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

    `Neural` explains the settings of its training.

    Args:
        filters: The 3 × 3 filters of its one convolution.
    """

    filters: Count = 8
    steps: Steps = 600
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 1e-4

    def shaped(self, features: Real) -> Real:
        return features.reshape(len(features), -1)

    def build(self, shape: tuple[int, ...]) -> Any:
        from torch import float32, nn

        (inputs,) = shape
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

    `Neural` explains the settings of its training.

    Args:
        module: From (trials, ...) to one logit, or two with the busy one last.
        keep_initial_weights: Start from the module's weights. By default all that are trainable
            are drawn anew, so that the seed alone fixes the result.
        any_users: Whether the module takes "energies" of any number of users, (trials, users).
            One network then serves all, and is trained on random subsets of them.
    """

    module: Any
    steps: Steps = 1000
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0
    keep_initial_weights: bool = False
    any_users: bool = False
    most_epochs: ClassVar[int] = 1000

    def build(self, shape: tuple[int, ...]) -> Any:
        import torch

        network = copy.deepcopy(self.module).cpu()
        if any(x.dtype in (torch.float16, torch.bfloat16) for x in network.parameters()):
            network = network.float()
        squashing = torch.nn.Sigmoid | torch.nn.Softmax
        if isinstance(network, torch.nn.Sequential) and isinstance(network[-1], squashing):
            del network[-1]  # the loss and the boundary at 0 need logits
        try:
            with torch.no_grad():  # this also sizes lazy layers
                network.eval()(descent.tensor(np.ones((3, *shape)), network))
        except (RuntimeError, IndexError, ValueError, AssertionError) as error:
            wanted = (
                f"{shape[0]} features" if len(shape) == 1 else f"shape (trials, {str(shape)[1:]}"
            )
            raise ValueError(
                f"classifier: the module's `forward` must take {wanted}. That may depend on the "
                f"users, and on how many reports arrive (nn.LazyLinear adapts): {error}"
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
