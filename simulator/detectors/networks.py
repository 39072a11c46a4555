"""The torch modules of the deep baselines. Importing this loads torch."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_TINY = 1e-20


class DetectNet(nn.Module):
    """Gao et al., IEEE Wireless Communications Letters, 2019. Users' logits are averaged."""

    def __init__(self, samples: int, filters: int = 60, width: int = 128) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.ConstantPad1d((4, 5), 0),
            nn.Conv1d(2, filters, 10),
            nn.ReLU(),
            nn.ConstantPad1d((4, 5), 0),
            nn.Conv1d(filters, filters, 10),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(filters * samples, samples),
            nn.ReLU(),
        )
        self.memory = nn.LSTM(samples, width, num_layers=2, batch_first=True)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, iq: Tensor) -> Tensor:
        """From (trials, users, 2, samples)."""
        windows = iq.flatten(0, 1)
        power = windows.square().mean((1, 2), keepdim=True)
        windows = windows / (power + _TINY).sqrt()
        steps = torch.cat([windows, self.convolutions(windows)[:, None]], dim=1)
        logits = self.head(self.memory(steps)[0][:, -1]).view(iq.shape[:2])
        arrived = power.view(iq.shape[:2]) > 0
        return (logits * arrived).sum(1) / arrived.sum(1).clamp_min(1)


class CovarianceBody(nn.Module):
    """Two convolutions on a complex covariance, less the noise's, and their mean over it."""

    level: Tensor
    spread: Tensor

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.register_buffer("level", torch.ones(()))
        self.register_buffer("spread", torch.ones(()))
        # A 1 x 1 convolution, which is far faster as a linear layer on the last axis.
        self.entries = nn.Sequential(nn.Linear(3, filters), nn.ReLU())
        self.neighbours = nn.Sequential(nn.Conv2d(filters, filters, 3, padding=1), nn.ReLU())

    def adapt(self, covariances: Tensor) -> None:
        """Take the noise's level and spread from the lower of the users' powers."""
        powers = covariances[..., 0, :, :].diagonal(dim1=-2, dim2=-1)
        ordered = powers[powers > 0].sort().values
        self.level = ordered[len(ordered) // 3]
        self.spread = (self.level - ordered[len(ordered) // 12]).clamp_min(_TINY)

    def forward(self, covariances: Tensor) -> Tensor:
        """From (trials, 2, users, users) to (trials, filters)."""
        real, imaginary = covariances.unbind(1)
        is_power = torch.eye(real.shape[-1], device=real.device) * (real > 0)
        excess = torch.stack([real - self.level * is_power, imaginary], dim=-1) / self.spread
        images = torch.cat([2 * torch.asinh(excess / 4), is_power[..., None]], dim=-1)
        return self.neighbours(self.entries(images).permute(0, 3, 1, 2)).mean((2, 3))


class ComplexCNN(nn.Module):
    """That body, and a dense layer."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.body = CovarianceBody(filters)
        self.head = nn.Linear(filters, 1)

    def forward(self, covariances: Tensor) -> Tensor:
        """From (trials, 2, users, users)."""
        return self.head(self.body(covariances))


class CNNLSTM(nn.Module):
    """That body on each frame, an LSTM over the frames, and a dense layer."""

    def __init__(self, filters: int, width: int) -> None:
        super().__init__()
        self.body = CovarianceBody(filters)
        self.memory = nn.LSTM(filters, width, batch_first=True)
        self.head = nn.Linear(width + filters, 1)

    def forward(self, covariances: Tensor) -> Tensor:
        """From (trials, frames, 2, users, users)."""
        if not self.training and torch.equal(covariances[1:, :-1], covariances[:-1, 1:]):
            # In a run each sequence is the last one, moved on by a frame.
            each_once = self.body(torch.cat([covariances[0], covariances[1:, -1]]))
            frames = each_once.unfold(0, covariances.shape[1], 1).mT
        else:
            frames = self.body(covariances.flatten(0, 1)).unflatten(0, covariances.shape[:2])
        return self.head(torch.cat([self.memory(frames)[0][:, -1], frames[:, -1]], dim=1))


class DeepSet(nn.Module):
    """One small network on each user's report, and another on the mean of its outputs.

    A direct path from that mean keeps the score sensitive for more users than in training.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.each = nn.Sequential(nn.Linear(1, width), nn.ReLU())
        self.pooled = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))
        self.direct = nn.Linear(width, 1)
        self.sharpness = nn.Parameter(torch.zeros(()))

    def forward(self, reports: Tensor) -> Tensor:
        """From (trials, users). More users make it surer, but never change the trials' order."""
        mean = self.each(reports[..., None]).mean(1)
        return (self.pooled(mean) + self.direct(mean)) * reports.shape[1] ** self.sharpness
