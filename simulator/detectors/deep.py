"""The deep baselines. Each is a composition of inputs, a network and perhaps frames."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from pydantic import Field

from simulator.core.display import settings_of, with_settings
from simulator.core.models import model
from simulator.core.validation import Count, NonNegative, Positive
from simulator.detectors.composition import Detector
from simulator.detectors.features import Energies
from simulator.detectors.fused import local_stage
from simulator.detectors.levels import Levels
from simulator.detectors.memory import AnyDetector
from simulator.detectors.neural import Neural, Steps
from simulator.detectors.own import Learned
from simulator.setting import Setting

Width = Annotated[Count, Field(le=1024)]

_MOST_DETECTNET_SAMPLES = 1024
_SEQUENCES_IN_A_STEP = (32, 128)
_SMALL_BATCHES: dict[str, Any] = {"batch_size": 128}


@model(tag="detectors.DetectNetwork")
class DetectNetwork(Neural):
    """The network of `DetectNet`. `neural.Neural` explains the settings of its training."""

    steps: Steps = 1200
    learning_rate: Positive = 0.001
    weight_decay: NonNegative = 0
    most_trials: ClassVar[int] = 80_000
    """It has a million weights, and learns a trial by heart once it has seen it twice."""

    def require(self, setting: Setting) -> None:
        if setting.samples > _MOST_DETECTNET_SAMPLES:
            raise ValueError(
                f"samples: DetectNet is for short windows, such as 128. Its size grows as their "
                f"square, and the limit is {_MOST_DETECTNET_SAMPLES:,}"
            )

    def build(self, shape: tuple[int, ...]) -> Any:
        from simulator.detectors import networks

        return networks.DetectNet(samples=shape[-1])


@model(tag="detectors.CovarianceNetwork")
class CovarianceNetwork(Neural):
    """The network of `ComplexCNN` and, given frames, of `CNNLSTM`.

    Args:
        filters: Of each of its two convolutions.
        width: The units of its LSTM.
    """

    filters: Width = 12
    width: Width = 16
    steps: Steps = 800
    learning_rate: Positive = 0.02
    weight_decay: NonNegative = 0

    def build(self, shape: tuple[int, ...]) -> Any:
        from simulator.detectors import networks

        if len(shape) == 3:
            return networks.ComplexCNN(self.filters)
        return networks.CNNLSTM(self.filters, self.width)

    def batch_limits(self, shape: tuple[int, ...]) -> tuple[int, int]:
        return super().batch_limits(shape) if len(shape) == 3 else _SEQUENCES_IN_A_STEP

    def adapt(self, network: Any, inputs: Any) -> None:
        network.body.adapt(inputs)


@model(tag="detectors.SetNetwork")
class SetNetwork(Neural):
    """The network of `FusionNet`.

    Args:
        width: The units of each of its two hidden layers.
    """

    width: Width = 16
    steps: Steps = 1000
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0
    any_users = True

    def build(self, shape: tuple[int, ...]) -> Any:
        from simulator.detectors import networks

        return networks.DeepSet(self.width)


def DetectNet(trials: int | None = None, **training: Any) -> AnyDetector:
    """The convolutional LSTM network of Gao et al. (2019), on I and Q of unit energy.

    Two convolutions of 60 filters of 10 and a dense layer are joined with the input. Two LSTMs of
    128 run over those three steps, and a dense layer of 128 follows. It is blind to the noise
    level. With several users it averages their logits. Training takes minutes.

    Args:
        trials: Busy training trials, and as many idle ones. None chooses by what they cost.
        **training: Settings of `neural.Neural`, such as `steps`.

    Example:
        >>> DetectNet(steps=500).label
        'detectnet(steps=500)'
    """
    name = with_settings("detectnet", settings_of(DetectNetwork(**training)))
    return Learned("iq", DetectNetwork(**_SMALL_BATCHES | training), trials, name)


def ComplexCNN(trials: int | None = None, **training: Any) -> AnyDetector:
    """A convolutional network on the real and imaginary parts of the covariance.

    Args:
        trials: Busy training trials, and as many idle ones. None chooses by what they cost.
        **training: `filters`, and settings of `neural.Neural`, such as `steps`.

    Example:
        >>> ComplexCNN().features
        ComplexCovariance()
    """
    network = CovarianceNetwork(**training)
    name = with_settings("complex-cnn", settings_of(network))
    return Learned("complex-covariance", network, trials, name, guard=True)


def CNNLSTM(frames: int = 10, trials: int | None = None, **training: Any) -> AnyDetector:
    """The convolutions of `ComplexCNN` on each of the last frames, and an LSTM over them.

    Args:
        frames: How many frames it sees.
        trials: Half of the training sequences. None chooses by what they cost.
        **training: `filters`, `width`, and settings of `neural.Neural`, such as `steps`.

    Example:
        >>> CNNLSTM(frames=5).label
        'cnn-lstm(frames=5)'
    """
    network = CovarianceNetwork(**training)
    settings = [f"frames={frames}"] * (frames != 10) + settings_of(network)
    name = with_settings("cnn-lstm", settings)
    return Learned("complex-covariance", network, trials, name, frames=frames)


def FusionNet(
    local: Any = "energy", bits: int | None = None, trials: int | None = None, **training: Any
) -> Detector:
    """A network that fuses one number from each of any number of users, in any order.

    It is trained on random subsets of the users. One trained model serves any count of them, and
    gets a threshold for each.

    Args:
        local: What each user works out, as for `Fused`.
        bits: The size of a report, as for `Fused`.
        trials: Busy training trials, and as many idle ones. None chooses by what they cost.
        **training: `width`, and settings of `neural.Neural`, such as `steps`.

    Example:
        >>> FusionNet(bits=3).label
        'fusion-net(bits=3)'
    """
    network = SetNetwork(**training)
    name = with_settings("fusion-net", settings_of(network))
    return Detector(
        Energies(), network, trials, name, local=local_stage(local), quantizer=Levels(bits)
    )
