"""From a `Scene` to the generator's `Conditions`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bridge.projection.layout import LayoutPainter
from bridge.projection.prompts import Fields, PromptWriter
from bridge.scene import Scene
from bridge.scene.captures import Prepared, References
from bridge.scene.views import Views
from generator.conditions import Conditions
from generator.errors import InputError

DEFAULT_SIZE = (448, 256)
MAX_SIDE_PX = 4096

Allocate = Callable[[tuple[int, ...]], NDArray[np.uint8]]


def _black(shape: tuple[int, ...], allocate: Allocate | None) -> NDArray[np.uint8]:
    """New memory is zeroed by the system, so only a caller's own is cleared here."""
    if allocate is None:
        return np.zeros(shape, np.uint8)
    layout = allocate(shape)
    layout.fill(0)
    return layout


def check_size(size: tuple[int, int]) -> None:
    """Refuses a picture size that cannot be drawn."""
    if len(size) != 2 or not all(isinstance(side, int | np.integer) and 16 <= side <= MAX_SIDE_PX for side in size):
        raise InputError(f"a size is a width and a height, each from 16 to {MAX_SIDE_PX} pixels, not {size}")


def _read_layouts(layouts: References, size: tuple[int, int]) -> NDArray[np.uint8]:
    """[N, 6, H, W]."""
    # Imported here because the picture libraries are slow to load, and few scenes need them.
    from bridge.sources.footage import read_pictures

    pairs = np.array([(one.boxes, one.map) if isinstance(one, Prepared) else (None, one) for one in layouts], object)
    images, there = np.zeros((len(pairs), 2, 3, size[1], size[0]), np.uint8), pairs.astype(bool)
    images[there] = read_pictures(list(pairs[there]), size).transpose(0, 3, 1, 2)
    return images.reshape(len(pairs), 6, size[1], size[0])


def _layers_shown(scene: Scene) -> tuple[bool, bool]:
    """Whether the box images, and the map images, tell what is there. Black would otherwise claim an empty road."""
    captures = scene.captures
    if captures is None or not captures.has_layout.any():
        return "boxes" not in scene.origin.absent, "map" not in scene.origin.absent
    return any(isinstance(layout, Prepared) for layout in captures.layouts.flat), True


class Projector:
    """A scene's conditions, drawn when they are asked for: a `ConditionSource` for clips of any length."""

    def __init__(self, scene: Scene, size: tuple[int, int] = DEFAULT_SIZE, prompt: str | None = None) -> None:
        check_size(size)
        self._scene, self._size, self._views = scene, size, Views(scene)
        self._painter = LayoutPainter(scene.rig, scene.map, size)
        self._writer = PromptWriter(scene, prompt, self._views)
        self._has_boxes, self._has_map = _layers_shown(scene)

    def __len__(self) -> int:
        return self._scene.frames

    def prompts(self, frame: int) -> tuple[str, ...]:
        """One for each view."""
        return self._writer.prompts(frame)

    def fields(self, frame: int) -> list[Fields]:
        """What each view's prompt is made of."""
        return self._writer.fields(frame)

    def window(self, start: int, stop: int, allocate: Allocate | None = None) -> Conditions:
        """Frames `start` to `stop`, the latter excluded and cut to the scene's length.

        A ready-made layout picture, which shows boxes and map together, takes the place of the map image.
        `allocate` gives the array for the layout.
        """
        scene, cameras = self._scene, self._scene.rig.cameras
        frames, world_from_ego = range(scene.frames)[start:stop], self._views.world_from_ego(slice(start, stop))
        layout = _black((len(frames), *self._painter.shape), allocate)
        for frame, pose, images in zip(frames, world_from_ego, layout, strict=True):
            self._painter.paint(pose, self._views.boxes(frame), images)
        if scene.captures and (ready := scene.captures.has_layout[start:stop]).any():
            layout[ready] = _read_layouts(scene.captures.layouts[start:stop][ready], self._size)
        return Conditions(
            layout=layout,
            intrinsics=np.stack([camera.intrinsics_at(1, 1) for camera in cameras]),
            image_sizes=np.array([(camera.width, camera.height) for camera in cameras]),
            ego_from_camera=scene.rig.ego_from_cameras(),
            world_from_ego=world_from_ego,
            prompts=tuple(self.prompts(frame) for frame in frames),
            fps=scene.fps,
            # Labels that are drawn through stand-in cameras make those the cameras of the video.
            cameras_known=scene.origin.cameras_known or not {"boxes", "map"} <= set(scene.origin.absent),
            has_boxes=self._has_boxes,
            has_map=self._has_map,
        )


def project(scene: Scene, size: tuple[int, int] = DEFAULT_SIZE, prompt: str | None = None) -> Conditions:
    """Layout images of width and height `size`, cameras and prompts, for every frame at once.

    `prompt` replaces the surroundings in each prompt, and the time of day or the weather if it names them.
    """
    return Projector(scene, size, prompt).window(0, scene.frames)
