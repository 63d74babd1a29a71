"""What an agent may answer."""

import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class AgentError(RuntimeError):
    """The agent raised, hung, died or gave an answer that cannot be driven."""


@dataclass(frozen=True)
class Control:
    """Pedals and wheel, with the names and signs of `carla.VehicleControl`. With none set, the ego keeps its speed."""

    throttle: float = 0.0
    """0 to 1."""
    steer: float = 0.0
    """-1 is full left and 1 full right."""
    brake: float = 0.0
    """0 to 1."""
    hand_brake: bool = False
    reverse: bool = False

    def clipped(self) -> "Control":
        throttle, brake = (min(max(pedal, 0.0), 1.0) for pedal in (self.throttle, self.brake))
        return replace(self, throttle=throttle, steer=min(max(self.steer, -1.0), 1.0), brake=brake)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Where the ego's rear axle should be, `step_s` from now and every `step_s` after that."""

    points: ArrayLike
    """[N, 2] in the present ego frame: metres forward and to the left. Further columns are not read."""
    step_s: float = 0.5


Action = Control | Trajectory
_FIELDS = tuple(field.name for field in fields(Control))
_NUMBERS, _SWITCHES = _FIELDS[:3], _FIELDS[3:]


def as_action(answer: Any) -> Action:
    """An agent's answer in plain, finite numbers. A dict or a `carla.VehicleControl` counts as a `Control`."""
    if isinstance(answer, Trajectory):
        return _plain_trajectory(answer)
    if isinstance(answer, Mapping):
        if unknown := [key for key in answer if key not in _FIELDS]:
            raise AgentError(f"it returned the key {unknown[0]!r}, which is not one of {', '.join(_FIELDS)}")
        answer = Control(**answer)
    if not all(hasattr(answer, name) for name in _NUMBERS):
        raise AgentError(f"it returned {reprlib.repr(answer)}, not a Control, a dict of its fields or a Trajectory")
    values: dict[str, Any] = {name: _number(getattr(answer, name), name) for name in _NUMBERS}
    return Control(**values, **{name: bool(_number(getattr(answer, name, 0), name)) for name in _SWITCHES})


def _number(value: Any, name: str) -> float:
    try:
        number = float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise AgentError(f"it returned {reprlib.repr(value)} for {name}, not a number") from None
    if not math.isfinite(number):
        raise AgentError(f"it returned {'NaN' if math.isnan(number) else number} for {name}")
    return number


def _plain_trajectory(trajectory: Trajectory) -> Trajectory:
    try:
        points = np.asarray(trajectory.points, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AgentError(f"it returned a trajectory whose points are not an array of numbers: {error}") from None
    if points.ndim != 2 or not len(points) or points.shape[1] < 2:
        raise AgentError(f"it returned a trajectory of shape {list(points.shape)}, not [N, 2]")
    if not (np.abs(points[:, :2]) < 1e8).all():
        raise AgentError("it returned a trajectory with NaN or an infinite point")
    if (step_s := _number(trajectory.step_s, "step_s")) < 1e-6:
        raise AgentError(f"it returned a trajectory whose step_s is {step_s:g}, not above 0")
    return Trajectory(points[:, :2].copy(), step_s)
