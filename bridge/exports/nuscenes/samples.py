"""Which frames are key frames, and the instant that each stands for."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.nuscenes.tables import token
from bridge.scene import Boxes, Poses
from bridge.scene.frames import joined
from bridge.scene.poses import Floats
from bridge.scene.views import Views
from bridge.sources.datasets.nuscenes.supplement import captures_of
from bridge.sources.datasets.sweep_logs import poses_at
from generator.errors import InputError

KEY_FRAME_HZ = 2.0


@dataclass(frozen=True, eq=False)
class Samples:
    """K key frames, in the scene's world."""

    frames: NDArray[np.intp]
    tokens: list[str]
    time_s: Floats
    """The instant whose boxes belong on the pictures. With real cameras it differs a little from the frame's time."""
    ego: Poses
    boxes: Boxes
    """Without the ego's. Its `frame` counts key frames."""
    rows: NDArray[np.intp]
    """Each box's row in the scene."""

    def only(self, kept: NDArray[np.bool_]) -> "Samples":
        """With some of its boxes."""
        return replace(self, boxes=self.boxes[kept], rows=self.rows[kept])


def choose_samples(clip: Clip) -> Samples:
    """A camera that has no picture at all is passed over."""
    scene, views = clip.scene, Views(clip.scene)
    cameras = np.flatnonzero(clip.shown.any(axis=0))
    if not len(cameras) or not len(whole := np.flatnonzero(clip.shown[:, cameras].all(axis=1))):
        raise InputError("no frame has a picture from every camera, so there is no key frame", place="--to nuscenes")
    frames = whole[_on_the_beat(scene.time_s[whole], scene.time_s[-1] + 0.5 / scene.fps)]
    box_time_s = captures_of(scene).box_time_s[frames]
    middle = cameras[np.argsort(box_time_s[:, cameras], axis=1, kind="stable")[:, (len(cameras) - 1) // 2]]
    time_s, distinct = np.unique(box_time_s[np.arange(len(frames)), middle], return_index=True)
    frames, middle = frames[distinct], middle[distinct]
    seen = [views.boxes(frame)[view] for frame, view in zip(frames.tolist(), middle, strict=True)]
    boxes = replace(joined(seen), frame=np.repeat(np.arange(len(seen)), [len(table) for table in seen]))
    tokens = [token(clip.key, "sample", frame) for frame in frames.tolist()]
    rows = np.flatnonzero(np.isin(scene.boxes.frame, frames))
    return Samples(frames, tokens, time_s, poses_at(scene.time_s, scene.ego, time_s), boxes, rows).only(~boxes.is_ego)


def _on_the_beat(time_s: Floats, end_s: float) -> NDArray[np.intp]:
    """For each half second up to the end, the index of the nearest time, unless that is nearer to another."""
    beats = np.rint(time_s * KEY_FRAME_HZ)
    order = np.lexsort((np.abs(time_s * KEY_FRAME_HZ - beats), beats))
    distinct, nearest = np.unique(beats[order], return_index=True)
    return order[nearest[: max(1, np.count_nonzero(distinct <= end_s * KEY_FRAME_HZ))]]
