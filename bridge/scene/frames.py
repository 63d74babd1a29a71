"""A scene one frame at a time, for sources that produce it as they go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bridge.scene.boxes import Boxes
from bridge.scene.lights import Lights
from bridge.scene.model import MAX_BOXES, MAX_FRAMES, NO_SOURCE_FRAME, Scene
from bridge.scene.poses import Floats, Poses
from bridge.scene.rig import Rig
from bridge.scene.timing import boxes_between, interpolate
from bridge.scene.weather import Weather
from generator.errors import InputError

TableT = TypeVar("TableT", Boxes, Lights, Poses)

# A simulator adds up its step in single precision, so its clock drifts from the round times that the step stands for.
_ON_TIME_S, _CLOCK_DRIFT = 1e-5, 1e-7


@dataclass(frozen=True, eq=False)
class Frame:
    """The state at one time. The `frame` column of its tables is 0."""

    time_s: float
    source_frame: int
    """The simulator's own number for it, or `NO_SOURCE_FRAME` if it lies between two."""
    ego: Poses
    """One pose."""
    boxes: Boxes
    lights: Lights
    weather: Weather

    @property
    def world_from_ego(self) -> Floats:
        """[4, 4]."""
        return self.ego.matrices()[0]


def joined(tables: Sequence[TableT]) -> TableT:
    """The rows of several tables, one after another."""
    columns = ([getattr(table, field.name) for table in tables] for field in fields(tables[0]))
    parts: list[Any] = [
        joined(column) if isinstance(column[0], Poses) else np.concatenate(column) for column in columns
    ]
    return type(tables[0])(*parts)


def _numbered(tables: Sequence[Any]) -> Any:
    return replace(joined(tables), frame=np.repeat(np.arange(len(tables)), [len(table) for table in tables]))


def check_size(frames: float, boxes: int, file: Path | None = None) -> None:
    """Refuses a scene that has grown, or would grow, past the limits."""
    if frames > MAX_FRAMES or boxes > MAX_BOXES:
        limits = f"{MAX_FRAMES} frames or {MAX_BOXES} boxes"
        raise InputError(f"the scene is over the limit of {limits}; ask for fewer seconds or a lower fps", file)


def scene_of_frames(frames: Sequence[Frame], fps: float, rig: Rig) -> Scene:
    """With no map. The first frame must be at time 0."""
    changes = (frame for i, frame in enumerate(frames) if i == 0 or frame.weather != frames[i - 1].weather)
    return Scene(
        fps=fps,
        time_s=np.array([frame.time_s for frame in frames]),
        ego=joined([frame.ego for frame in frames]),
        boxes=_numbered([frame.boxes for frame in frames]),
        rig=rig,
        weather=tuple((frame.time_s, frame.weather) for frame in changes),
        lights=_numbered([frame.lights for frame in frames]),
        source_frame=np.array([frame.source_frame for frame in frames], np.int64),
    )


class Sampler:
    """Turns a simulator's ticks, at any step, into frames at a steady rate whose time starts at 0."""

    def __init__(self, fps: float, seconds: float | None = None, *, whole_ticks: bool = False) -> None:
        """With `whole_ticks` nothing is interpolated: a frame that is due takes the next tick, and that tick's time."""
        self._fps, self._seconds, self._whole_ticks = fps, seconds or np.inf, whole_ticks
        self._start_s, self._due = 0.0, 0
        self._previous: Frame | None = None

    @property
    def is_done(self) -> bool:
        """Whether every frame that begins before `seconds` has been given."""
        return self._due > 0 and self._due / self._fps > self._seconds - 1e-6

    def push(self, tick: Frame) -> Iterator[Frame]:
        """The frames that this tick completes. Ticks must come in order of time."""
        previous, self._previous = self._previous, tick
        if previous is None:
            self._start_s = tick.time_s
        elapsed_s = tick.time_s - self._start_s
        slack_s = _ON_TIME_S + _CLOCK_DRIFT * elapsed_s
        while not self.is_done and (due_s := self._due / self._fps) <= elapsed_s + slack_s:
            self._due += 1
            if previous is None or due_s >= elapsed_s - slack_s:
                yield replace(tick, time_s=due_s)
            elif not self._whole_ticks:
                yield replace(_between(previous, tick, self._start_s + due_s), time_s=due_s)
            elif self._due / self._fps > elapsed_s + slack_s:
                yield replace(tick, time_s=elapsed_s)


def _between(before: Frame, after: Frame, time_s: float) -> Frame:
    gap_s = np.array([after.time_s - before.time_s])
    share = (time_s - before.time_s) / gap_s
    boxes = boxes_between(_numbered([before.boxes, after.boxes]), np.array([0]), np.array([1]), share, gap_s)
    return replace(
        before, source_frame=NO_SOURCE_FRAME, ego=interpolate(before.ego, after.ego, share, gap_s), boxes=boxes
    )
