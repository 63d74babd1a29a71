"""What real sensors recorded for each frame: where it is stored, and when and from where it was taken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bridge.scene.boxes import Boxes
from bridge.scene.poses import Floats, Poses
from bridge.scene.references import Reference

NO_CAPTURE = -1
_REACH_FRAMES, _SLOWEST_SENSOR_STEP_S = 0.55, 0.1

References = NDArray[np.object_]
"""Each entry is a `Reference` or None."""


def nearest_captures(capture_time_s: Floats, time_s: Floats, fps: float) -> NDArray[np.intp]:
    """For each frame time, the index of one sensor's nearest capture, or `NO_CAPTURE` if none is near.

    Near is within 0.55 frames, or within 55 ms above 10 fps: a sensor of 10 Hz or more then serves every frame.
    The captures may be in any order.
    """
    if not len(capture_time_s):
        return np.full(len(time_s), NO_CAPTURE)
    order = np.argsort(capture_time_s, kind="stable")
    rising = capture_time_s[order]
    nearest = order[np.searchsorted((rising[:-1] + rising[1:]) / 2, time_s - 1e-9)]
    reach_s = _REACH_FRAMES * max(1 / fps, _SLOWEST_SENSOR_STEP_S)
    return np.where(np.abs(capture_time_s[nearest] - time_s) <= reach_s, nearest, NO_CAPTURE)


@dataclass(frozen=True, eq=False)
class Sweep:
    """One turn of a LiDAR."""

    data: Reference
    format: str
    """The data set whose encoding it has: `nuscenes`, `waymo_v1`, `waymo_v2` or `av2`."""
    time_s: float
    world_from_points: Floats
    """[4, 4], for the frame in which the format stores its points."""


@dataclass(frozen=True, slots=True)
class Prepared:
    """One view's conditions as another program made them. An absent picture is black."""

    boxes: Reference | None
    map: Reference | None
    prompt: str


@dataclass(frozen=True, eq=False)
class Shots:
    """N captures of one camera, at its own rate. Times are on the scene's clock."""

    time_s: Floats
    """[N]."""
    pictures: Sequence[Reference | None]
    world_from_ego: Floats | None = None
    """[N, 4, 4] at those times. Without it the frame's own pose is used."""
    box_time_s: Floats | None = None
    """[N]: the instant whose boxes belong on each picture. Without it the frame's own boxes are used."""
    layouts: Sequence[Reference | Prepared | None] | None = None


@dataclass(frozen=True, eq=False)
class Annotations:
    """A data set's boxes at its own K instants. They tell how each object moves between the scene's frames."""

    time_s: Floats
    """[K], rising, on the scene's clock."""
    boxes: Boxes
    """Its `frame` is an index into `time_s`."""


@dataclass(frozen=True, eq=False)
class Captures:
    """For T frames and the rig's V cameras. Where a camera has no capture, times and pose are the frame's."""

    pictures: References
    """[T, V]."""
    time_s: Floats
    """[T, V]: when each camera fired, on the scene's clock. It may be a little below 0."""
    world_from_ego: Floats
    """[T, V, 4, 4] at that time."""
    box_time_s: Floats
    """[T, V]: the instant whose boxes belong on the picture."""
    layouts: References
    """[T, V]: ready-made layouts. Each is a picture of boxes and map together, or `Prepared`."""
    sweeps: tuple[Sweep | None, ...]
    """[T]."""
    annotations: Annotations | None = None

    @classmethod
    def nearest(
        cls,
        time_s: Floats,
        fps: float,
        ego: Poses,
        cameras: Sequence[Shots],
        sweeps: Sequence[Sweep] = (),
        annotations: Annotations | None = None,
    ) -> "Captures":
        """Gives each frame the nearest capture of each sensor. `cameras` are in the order of the rig."""
        shape = (len(time_s), len(cameras))
        pictures, layouts = np.full(shape, None, object), np.full(shape, None, object)
        fired_s = np.repeat(time_s[:, None], len(cameras), axis=1)
        box_time_s, world_from_ego = fired_s.copy(), np.repeat(ego.matrices()[:, None], len(cameras), axis=1)
        for view, shots in enumerate(cameras):
            chosen = nearest_captures(shots.time_s, time_s, fps)
            frames = np.flatnonzero(chosen != NO_CAPTURE)
            rows = chosen[frames]
            fired_s[frames, view] = shots.time_s[rows]
            pictures[frames, view] = [shots.pictures[row] for row in rows]
            if shots.layouts is not None:
                layouts[frames, view] = [shots.layouts[row] for row in rows]
            if shots.world_from_ego is not None:
                world_from_ego[frames, view] = shots.world_from_ego[rows]
            if shots.box_time_s is not None:
                box_time_s[frames, view] = shots.box_time_s[rows]
        turns = nearest_captures(np.array([sweep.time_s for sweep in sweeps]), time_s, fps)
        chosen_sweeps = tuple(None if turn == NO_CAPTURE else sweeps[turn] for turn in turns)
        return cls(pictures, fired_s, world_from_ego, box_time_s, layouts, chosen_sweeps, annotations)

    @property
    def has_picture(self) -> NDArray[np.bool_]:
        """[T, V]."""
        return self.pictures.astype(bool)

    @property
    def has_layout(self) -> NDArray[np.bool_]:
        """[T, V]."""
        return self.layouts.astype(bool)

    def __getitem__(self, frames: slice) -> "Captures":
        per_frame = ("pictures", "time_s", "world_from_ego", "box_time_s", "layouts", "sweeps")
        return replace(self, **{name: getattr(self, name)[frames] for name in per_frame})

    def resampled(self, time_s: Floats, fps: float, ego: Poses) -> "Captures":
        """The nearest of these captures for other frames."""
        cameras = []
        for view, recorded in enumerate((self.has_picture | self.has_layout).T):
            at = (recorded, view)
            poses, layouts = self.world_from_ego[at], list(self.layouts[at])
            cameras.append(Shots(self.time_s[at], list(self.pictures[at]), poses, self.box_time_s[at], layouts))
        return self.nearest(time_s, fps, ego, cameras, [sweep for sweep in self.sweeps if sweep], self.annotations)
