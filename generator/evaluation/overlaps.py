"""Whether two cameras show the same thing where they overlap. The depth is unknown, so each patch picks its own."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from generator.evaluation.backbones import Pictures
from generator.evaluation.frechet import Floats

SIZE = (448, 256)
"""Of the pictures that are compared. The lengths in pixels below hold at this size."""
PATCH_PX = 21
NEAREST_M, TYPICAL_M = 3.0, 20.0
MATCHED_CORRELATION = 0.8
_BLUR_PX, _STEP_PX, _MOST_DEPTHS = 1.0, 1.5, 96
_LEAST_CONTRAST = 3.0
"""The deviation in grey levels below which a patch is plain, and would match any other."""
_GROUND_SLACK = 1.5
"""A ray may go on for this multiple of its way to flat ground, since roads fall and vehicles pitch."""

Image = NDArray[np.float32]


@dataclass(frozen=True)
class Agreement:
    """Sums over patches, one around each pixel of an overlap."""

    patches: int = 0
    textured: int = 0
    matched: int = 0
    """Of the textured ones."""
    matched_by_chance: int = 0
    """In the other picture mirrored, which has the same horizon and kind of content."""
    color_difference: float = 0.0
    """In levels of 0 to 255, between a patch's mean colour and the other's at the typical depth."""

    def __add__(self, other: "Agreement") -> "Agreement":
        return Agreement(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


class Overlap:
    """The part of one view that another sees too."""

    def __init__(self, intrinsics: Floats, other_intrinsics: Floats, ego_from_view: Floats, other_from_view: Floats):
        """The intrinsics [3, 3] are in pixels at `SIZE`."""
        columns, rows = np.meshgrid(np.arange(SIZE[0]) + 0.5, np.arange(SIZE[1]) + 0.5)
        rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(intrinsics).T
        # Depths are inverse throughout: a point is at `far + closeness * parallax` in the other's homogeneous pixels.
        self._far = (rays @ (other_intrinsics @ other_from_view[:3, :3]).T).astype(np.float32)
        self._parallax = (other_intrinsics @ other_from_view[:3, 3]).astype(np.float32)
        height = ego_from_view[2, 3]
        ground = np.maximum(-(rays @ ego_from_view[2, :3]), 0) / height if height > 0 else np.zeros_like(rows)
        typical = np.maximum(ground, 1 / TYPICAL_M).astype(np.float32)
        counted = _whole_patches(self._pixels(typical)[1]) & (ground < 1 / NEAREST_M)
        self.share = float(counted.mean())
        """Of the view's pixels, those whose whole patch the other sees at the typical depth."""
        left, top, width, tall = cv2.boundingRect(cv2.dilate(counted.astype(np.uint8), _PATCH))
        self._crop = crop = np.s_[top : top + tall, left : left + width]
        self._far, self._counted, self._typical = self._far[crop], counted[crop], typical[crop]
        self._farthest = ground[crop] / _GROUND_SLACK

    def agreement(self, picture: Pictures, other: Pictures) -> Agreement:
        """Both are RGB at `SIZE`."""
        if not self.share:
            return Agreement()
        grey, other_grey = _grey(picture)[self._crop], _grey(other)
        mean, variance = _statistics(grey)
        textured = self._counted & (variance > _LEAST_CONTRAST**2)
        candidates = (other_grey, np.ascontiguousarray(other_grey[:, ::-1]))
        found = np.zeros((len(candidates), *grey.shape), bool)
        for pixels, possible in self._depths:
            for candidate, matches in zip(candidates, found, strict=True):
                warped = _warp(candidate, pixels)
                warped_mean, warped_variance = _statistics(warped)
                covariance = _mean(grey * warped) - mean * warped_mean
                # The floor keeps faint noise in the other picture from matching a clear pattern.
                scale = np.sqrt(variance * np.maximum(warped_variance, _LEAST_CONTRAST**2 / 2))
                matches |= possible & (covariance > MATCHED_CORRELATION * scale)
        difference = picture[self._crop].astype(np.float32) - _warp(other, self._pixels(self._typical)[0])
        color = float(np.abs(_mean(difference))[self._counted].mean(axis=-1).sum())
        matched, by_chance = (found & textured).sum(axis=(1, 2)).tolist()
        return Agreement(int(self._counted.sum()), int(textured.sum()), matched, by_chance, color)

    @cached_property
    def _depths(self) -> list[tuple[Image, NDArray[np.bool_]]]:
        """For each depth tried: where each pixel is in the other view, and which patches can be at that depth."""
        (far, _), (near, _) = self._pixels(0.0), self._pixels(1 / TYPICAL_M)
        reach_px = np.median(np.linalg.norm(near - far, axis=-1)[self._counted]) * TYPICAL_M / NEAREST_M
        depths = []
        for closeness in np.linspace(0, 1 / NEAREST_M, int(np.clip(reach_px / _STEP_PX + 1, 2, _MOST_DEPTHS))):
            pixels, inside = self._pixels(float(closeness))
            if (possible := _whole_patches(inside) & self._counted & (closeness >= self._farthest)).any():
                depths.append((pixels, possible))
        return depths

    def _pixels(self, closeness: float | Image) -> tuple[Image, NDArray[np.bool_]]:
        points = self._far + np.asarray(closeness, np.float32)[..., None] * self._parallax
        pixels = points[..., :2] / np.maximum(points[..., 2:], 1e-6)
        x, y = pixels[..., 0], pixels[..., 1]
        inside = (points[..., 2] > 1e-6) & (x >= 0) & (x <= SIZE[0]) & (y >= 0) & (y <= SIZE[1])
        return np.clip(pixels - 0.5, -1, max(SIZE)), inside


_PATCH = np.ones((PATCH_PX, PATCH_PX), np.uint8)


def _whole_patches(inside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return cv2.erode(inside.astype(np.uint8), _PATCH, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)).astype(bool)


def _grey(picture: Pictures) -> Image:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32) - 128
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), _BLUR_PX), np.float32)


def _warp(image: Image | Pictures, pixels: Image) -> Image:
    return np.asarray(cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)


def _mean(image: Image) -> Image:
    return np.asarray(cv2.blur(image, (PATCH_PX, PATCH_PX)), np.float32)


def _statistics(image: Image) -> tuple[Image, Image]:
    mean = _mean(image)
    return mean, np.maximum(_mean(image * image) - mean * mean, 0)
