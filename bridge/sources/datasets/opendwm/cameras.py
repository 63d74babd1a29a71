"""A package's cameras. It does not say for which picture size its intrinsics are."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from bridge.scene import Camera, load_rig
from bridge.sources.datasets.opendwm.package import Frame, View
from bridge.sources.datasets.videos.cameras import stand_in
from generator.errors import InputError

NUSCENES_SIZE = (1600, 900)
"""The authors' exporter shrinks nuScenes' pictures, but not their intrinsics."""
_OFF_CENTRE = (0.05, 0.1)
"""How far a principal point may be from the middle, as shares of the width and the height."""


def is_calibrated(view: View) -> bool:
    """The identity is the authors' word for unknown."""
    return view.extrin is not None and view.intrin is not None and not np.array_equal(view.intrin, np.eye(3))


def read_cameras(frames: dict[int, Frame], file: Path) -> tuple[tuple[Camera, ...], list[str]]:
    """As they are in the first frame, and notes on the sizes that had to be estimated."""
    views, cameras, estimated = next(iter(frames.values())).camera_infos, [], set()
    if not all(map(is_calibrated, views.values())):
        shipped = {camera.name: camera for camera in load_rig("nuscenes").cameras}
        sizes = {name: view.sensor_size or _picture_size(view, file) or NUSCENES_SIZE for name, view in views.items()}
        return tuple(shipped.get(name) or stand_in(name, *size, file) for name, size in sizes.items()), []
    for name, view in views.items():
        _check_steady(frames, name, view, file)
        intrinsics = np.array(view.intrin)
        size = view.image_size or _size_of_lens(intrinsics[:2, 2], _picture_size(view, file))
        if not 16 <= min(size) <= max(size) <= 8192:
            raise InputError(f"the principal point of {name} fits no picture of 16 to 8192 pixels a side", file)
        estimated |= set() if view.image_size else {f"{size[0]}x{size[1]}"}
        camera, (width, height) = Camera(name, *size, intrinsics, np.array(view.extrin)), view.sensor_size or size
        cameras.append(replace(camera, width=width, height=height, intrinsics=camera.intrinsics_at(width, height)))
    note = f"Going by their principal points, the intrinsics are for pictures of {', '.join(sorted(estimated))}."
    return tuple(cameras), [note] if estimated else []


def _check_steady(frames: dict[int, Frame], name: str, first: View, file: Path) -> None:
    for number, frame in frames.items():
        view = frame.camera_infos[name]
        if not is_calibrated(view) or not np.allclose(np.array(view.intrin), np.array(first.intrin), atol=1e-3):
            raise InputError(f"{name} changes its intrinsics or loses its calibration", file, f"frame {number}")


def _picture_size(view: View, file: Path) -> tuple[int, int] | None:
    if (name := view.rgb or view.boxes or view.hdmap) is None:
        return None
    try:
        with Image.open(file.parent / name) as image:
            return image.size
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError("cannot be read as a picture", file.parent / name) from error


def _size_of_lens(principal: np.ndarray, picture: tuple[int, int] | None) -> tuple[int, int]:
    """The pictures' size or nuScenes', if the point is near its middle; else the one of which it is the middle."""
    for size in filter(None, (picture, NUSCENES_SIZE)):
        if (np.abs(principal / size - 0.5) <= _OFF_CENTRE).all():
            return size
    return round(2 * principal[0]), round(2 * principal[1])
