"""What a model is told when it is asked whether it can serve."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """The sizes of a scenario or a scan.

    Any model may have a method `require(setting)`, which raises a ValueError if it cannot work.

    Args:
        users: The secondary users, or the receivers of a recording.
        samples: What each takes for one decision.
        real_samples: Whether those are real numbers.
        sample_rate_hz: Samples per second.
        margin: The samples of a signal that echoes and timing offsets need beyond the window.
        channels: The licensed channels.
        has_places: Whether the users have positions.
    """

    users: int
    samples: int
    real_samples: bool = False
    sample_rate_hz: float = 1e6
    margin: int = 0
    channels: int = 1
    has_places: bool = False

    def check(self, model: object) -> None:
        """Let a model refuse this setting, if it has needs."""
        if hasattr(model, "require"):
            model.require(self)

    def require_places(self, name: str, is_needed: object = True) -> None:
        """Refuse a position or a distance where nobody has a place."""
        if is_needed and not self.has_places:
            raise ValueError(f"{name} needs places=Places(...), or nobody else has a position")

    def require_one_each(self, name: str, values: object) -> None:
        """Refuse a tuple that does not have one value for each user."""
        if isinstance(values, tuple) and len(values) != self.users:
            raise ValueError(f"{name}: has {len(values)} values for {self.users} users")
