"""Which of a drive's pictures are fitted, which are kept back to test the fit, and which are too blurred."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.points.recordings import Footage
from bridge.scene import Reference, Scene

BLURRED_BELOW = 0.5
"""Of the median sharpness of the same camera's neighbouring pictures."""
_NEIGHBOURS = 4
_HOLD_OUT_EVERY, _LEAST_TO_HOLD_OUT = 8, 4


@dataclass(frozen=True)
class Shot:
    """One camera's picture in one frame."""

    frame: int
    """The scene's."""
    recorded: int
    """The same instant's number in the recording."""
    view: int
    picture: Reference


def shots_by_frame(scene: Scene, recording: Footage) -> list[list[Shot]]:
    """For each of the scene's frames that has points. A picture that serves two frames counts for the first only."""
    recorded_at = {round(float(recording.scene.time_s[frame]), 6): int(frame) for frame in recording.frames}
    frames: list[list[Shot]] = []
    taken: set[Reference | None] = {None}
    for frame, time_s in enumerate(scene.time_s.tolist()):
        if (recorded := recorded_at.get(round(time_s, 6))) is not None:
            pictures = recording.pictures(recorded)
            frames.append([Shot(frame, recorded, view, p) for view, p in enumerate(pictures) if p and p not in taken])
            taken.update(pictures)
    return [shots for shots in frames if shots]


def evenly(count: int, most: int) -> list[int]:
    """At most that many of the numbers under `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def held_out(count: int) -> range:
    """One in eight of so many frames, never the first or last, and none of fewer than four."""
    if count < _LEAST_TO_HOLD_OUT:
        return range(0)
    return range(min(_HOLD_OUT_EVERY, count) // 2, count - 1, _HOLD_OUT_EVERY)


def sharpness(picture: NDArray[np.uint8]) -> float:
    """The variance of the Laplacian over that of the picture, so that a change of exposure does not count."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return float(cv2.Laplacian(grey, cv2.CV_32F).var() / (grey.var() + 1))


def blurred(sharp: Mapping[Shot, float]) -> dict[Shot, float]:
    """The blurred ones of shots in order of time, each with its share of its neighbours' sharpness."""
    found = {}
    for view in {shot.view for shot in sharp}:
        shots = [shot for shot in sharp if shot.view == view]
        for rank, shot in enumerate(shots):
            first = max(min(rank - _NEIGHBOURS // 2, len(shots) - _NEIGHBOURS - 1), 0)
            others = [sharp[other] for other in shots[first : first + _NEIGHBOURS + 1] if other is not shot]
            if others and sharp[shot] < BLURRED_BELOW * (usual := float(np.median(others))):
                found[shot] = sharp[shot] / usual
    return {shot: found[shot] for shot in sharp if shot in found}
