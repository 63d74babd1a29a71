"""A frame as each camera saw it. Simulated cameras fire together; real ones each have their own instant."""

from functools import cached_property

import numpy as np

from bridge.scene.boxes import Boxes
from bridge.scene.captures import Annotations
from bridge.scene.model import Scene
from bridge.scene.poses import Floats
from bridge.scene.tracks import Tracks


class Views:
    """The poses and boxes from which a scene's pictures are drawn."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def world_from_ego(self, frames: slice) -> Floats:
        """[T, V, 4, 4]."""
        scene = self._scene
        if scene.captures:
            return scene.captures.world_from_ego[frames].copy()
        return np.repeat(scene.ego[frames].matrices()[:, None], len(scene.rig.cameras), axis=1)

    def cameras_from_world(self, frame: int) -> Floats:
        """[V, 4, 4]."""
        return self._scene.rig.cameras_from_world(self.world_from_ego(slice(frame, frame + 1))[0])

    def boxes(self, frame: int) -> list[Boxes]:
        """The frame's objects in the world, once for each camera. Cameras of one instant share one table."""
        scene, boxes = self._scene, self._scene.boxes.at(frame)
        if not scene.captures or (scene.captures.box_time_s[frame] == scene.time_s[frame]).all():
            return [boxes] * len(scene.rig.cameras)
        instants, of_view = np.unique(scene.captures.box_time_s[frame], return_inverse=True)
        moved = self._tracks.moved(boxes, scene.time_s[frame], instants)
        return [moved[instant] for instant in of_view]

    @cached_property
    def _tracks(self) -> Tracks:
        scene = self._scene
        return Tracks((scene.captures and scene.captures.annotations) or Annotations(scene.time_s, scene.boxes))
