"""Points and depth for the clips of a recorded drive.

No camera saw it from beside its path. But the ego moves, so the points of other frames were taken from elsewhere, and
have the gaps and errors of a shifted view. A frame's own pictures and LiDAR are then the truth.
"""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from bridge.points import Accumulator, NoPoints
from bridge.points.conditions import filled, point_channels, with_points
from bridge.points.measuring import views_of
from bridge.points.recordings import Lidar
from bridge.points.splatting import Plane
from bridge.scene import Scene
from bridge.scene.views import Views
from bridge.training.recordings import Recordings
from generator.conditions import Conditions, coded_depth, depth_code

_LEFT_OUT_S = (-0.2, 0.8)
"""Frames nearer in time than a draw from this range give no points. Below 0 all do, as when the model is used."""


def check_lidar(recordings: Recordings, names: Sequence[str], progress: bool) -> None:
    """Refuses the first of those scenes that has no points."""
    for name in tqdm(names, desc=f"LiDAR of {recordings.name}", unit="scene", disable=not progress):
        try:
            Lidar(recordings.read(name).scene)
        except NoPoints as error:
            raise recordings.refusal(f"the model takes points, but in {name} {error.cause}") from None


def points_and_depth(
    recorded: Scene, seen: Scene, frames: range, conditions: Conditions, random: np.random.Generator
) -> tuple[Conditions, Plane]:
    """The conditions with points, and depth [T, V, H, W], for `seen`, which has some of the cameras of `recorded`."""
    height, width = conditions.layout.shape[-2:]
    # Never the depth beside a stored scene: that belongs to a preview or a model's video, not to the real pictures.
    world, instants = Accumulator(Lidar(recorded), (width, height)), Views(seen)
    left_out_s, channels, depths = random.uniform(*_LEFT_OUT_S), [], []
    for frame in frames:
        time_s, views = float(seen.time_s[frame]), views_of(seen, instants, frame, (width, height))
        nearby = world.frames_at(time_s)
        gap_s = {other: abs(recorded.time_s[other] - time_s) for other in nearby}
        least_s = min(left_out_s, max(gap_s.values()))
        others = sorted((other for other in nearby if gap_s[other] >= least_s), key=gap_s.__getitem__)
        channels.append(point_channels(world.show_frames(others, views)))
        truth = world.show_frames(nearby, views)
        depths.append([coded_depth(filled(depth_code(v.closeness)[..., None], v.support)[..., 0]) for v in truth])
    return with_points(conditions, channels), np.array(depths)
