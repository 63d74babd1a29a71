"""The networks that turn pictures and videos into features, chosen by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from generator.errors import InputError

INCEPTION, I3D = "inception", "i3d"
Pictures = NDArray[np.uint8]
Features = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Backbone:
    name: str
    features: Callable[[Pictures], Features]
    """Pictures [N, H, W, 3], or videos [N, T, H, W, 3], to [N, D]."""
    standard: bool = False
    """It is the network and the weights behind published FID or FVD figures."""
    least_frames: int = 1
    per_frame: "Backbone | None" = None
    """Of a video backbone that only applies `over_time` to this one's features."""


def over_time(features: Features) -> Features:
    """[T, D] to [2 D]: what the frames show, then the root of their summed squared steps from one to the next.

    A mean step would be so small beside the content that motion hardly counted.
    """
    return np.concatenate([features.mean(axis=0), np.linalg.norm(np.diff(features, axis=0), axis=0)])


def framewise(image: Backbone) -> Backbone:
    """A video backbone made of an image backbone. It cannot tell a video from the same one played backwards."""
    return Backbone(f"{image.name} over time", partial(_framewise, image), least_frames=2, per_frame=image)


def _framewise(image: Backbone, videos: Pictures) -> Features:
    return np.stack([over_time(image.features(video)) for video in videos])


def image_backbone(name: str | Backbone, weights: str | Path | None = None) -> Backbone:
    """`inception`, with `weights` a local copy of its file; or an image model's name on the hub, or its folder."""
    if isinstance(name, str) and name.lower() == INCEPTION:
        from generator.evaluation.standard import load_inception

        return load_inception(weights)
    _refuse_weights(weights, INCEPTION)
    if isinstance(name, Backbone):
        return name
    if name.lower() == I3D:
        raise InputError("i3d takes videos, not pictures", place="backbone")
    from generator.evaluation.pretrained import load_pretrained

    return load_pretrained(name)


def load_backbones(
    backbone: str | Backbone = INCEPTION,
    video_backbone: str | Backbone | None = None,
    inception_weights: str | Path | None = None,
    i3d_weights: str | Path | None = None,
) -> tuple[Backbone, Backbone]:
    """For pictures and for videos. The latter is `i3d` beside `inception`, and else the former taken over time."""
    if video_backbone is None:
        video_backbone = I3D if i3d_weights or str(backbone).lower() == INCEPTION else backbone
    is_i3d = str(video_backbone).lower() == I3D
    if not is_i3d:
        _refuse_weights(i3d_weights, I3D)
    image = image_backbone(backbone, inception_weights)
    if is_i3d:
        from generator.evaluation.standard import load_i3d

        return image, load_i3d(i3d_weights)
    if video_backbone == backbone:
        return image, framewise(image)
    return image, video_backbone if isinstance(video_backbone, Backbone) else framewise(image_backbone(video_backbone))


def _refuse_weights(weights: str | Path | None, backbone: str) -> None:
    if weights is not None:
        raise InputError(f"applies only to the backbone {backbone}", place=f"--{backbone}-weights")
