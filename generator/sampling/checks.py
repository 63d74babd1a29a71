"""Refuses arrays that the generator cannot take."""

from typing import Any

import numpy as np

from generator.conditions import Conditions
from generator.errors import InputError
from generator.model.config import DenoiserConfig
from generator.model.inputs import LAYOUT_CHANNELS, layout_channels

MAX_REFERENCE_FRAMES = 3


def check_bytes(name: str, array: Any, shape: tuple[int | str, ...]) -> None:
    """`array` must be uint8 of that shape, in which a word stands for any length but 0."""
    found = f"{array.dtype} {list(array.shape)}" if isinstance(array, np.ndarray) else type(array).__name__
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == np.uint8
        and array.ndim == len(shape)
        and array.size
        and all(isinstance(want, str) or want == have for want, have in zip(shape, array.shape, strict=True))
    ):
        raise InputError(f"expected uint8 [{', '.join(map(str, shape))}], got {found}", place=name)


def check_conditions(conditions: Conditions, frames: int, denoiser: DenoiserConfig) -> None:
    """`conditions` must be `frames` whole and finite frames, of a size that the denoiser can make."""
    if denoiser.takes_points and np.shape(conditions.layout)[2:3] == (LAYOUT_CHANNELS,):
        cause = "hold no points, which this model needs; `bridge.points.PointProjector` gives a recorded drive's"
        raise InputError(cause, place="conditions")
    expected = frames, "views", layout_channels(denoiser), "height", "width"
    check_bytes("conditions.layout", conditions.layout, expected)
    _, views, _, height, width = conditions.layout.shape
    if fault := denoiser.size_fault(width, height):
        raise InputError(fault, place="conditions.layout")
    for name, array, shape in (
        ("intrinsics", conditions.intrinsics, (views, 3, 3)),
        ("image_sizes", conditions.image_sizes, (views, 2)),
        ("ego_from_camera", conditions.ego_from_camera, (views, 4, 4)),
        ("world_from_ego", conditions.world_from_ego, (frames, views, 4, 4)),
        ("fps", conditions.fps, ()),
    ):
        place = f"conditions.{name}"
        if np.shape(array) != shape:
            raise InputError(f"expected shape {list(shape)}, got {list(np.shape(array))}", place=place)
        if not np.isfinite(array).all():
            raise InputError("holds NaN or infinity", place=place)
        if shape[-2:] == (4, 4) and not np.allclose(np.linalg.det(array), 1, atol=1e-2):
            raise InputError("holds a matrix that is not a rigid transform", place=place)
    if min(conditions.fps, conditions.image_sizes.min(), conditions.intrinsics[:, [0, 1], [0, 1]].min()) <= 0:
        raise InputError("fps, image sizes and focal lengths must be positive", place="conditions")
    if [len(row) for row in conditions.prompts] != [views] * frames:
        raise InputError(f"expected {views} prompts for each of {frames} frames", place="conditions.prompts")


def frame_shape(conditions: Conditions) -> tuple[int, int, int, int]:
    """Of one frame of the video."""
    _, views, _, height, width = conditions.layout.shape
    return views, height, width, 3


def check_same_cameras(conditions: Conditions, first: Conditions, frame: int) -> None:
    if frame_shape(conditions) != frame_shape(first) or not all(
        np.allclose(getattr(conditions, key), getattr(first, key), atol=1e-6)
        for key in ("intrinsics", "image_sizes", "ego_from_camera", "cameras_known")
    ):
        raise InputError(f"the cameras or the image size change by frame {frame}", place="conditions")


def check_strength(strength: float | None) -> None:
    if strength is not None and not 0 < strength <= 1:
        raise InputError(f"must be above 0 and at most 1, not {strength}", place="strength")


def check_reference(reference: Any, shape: tuple[int | str, ...], room: int) -> None:
    """`reference` must be frames of that shape, and no more than there is `room` for."""
    check_bytes("reference", reference, ("frames", *shape))
    if len(reference) > (most := min(MAX_REFERENCE_FRAMES, room)):
        raise InputError(f"has {len(reference)} frames, but at most {most} can be used", place="reference")
