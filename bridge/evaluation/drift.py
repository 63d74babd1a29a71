"""`simreal eval drift`: how the end of a long video differs from its start."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from bridge.evaluation.protocols import SIZE
from bridge.evaluation.recordings import Recording, open_recording
from bridge.evaluation.results import Result, evaluation, warn
from generator.errors import InputError
from generator.evaluation.backbones import Backbone, image_backbone
from generator.evaluation.drift import DISTANCES, LOOKS, Instant, drift_curve

BACKBONE, NO_BACKBONE = "facebook/dinov2-small", "none"
SECONDS, SPAN_S, STEP_S = 20.0, 2.0, 0.5
_INSTANTS_A_READ = 8


def evaluate_drift(
    source: str | Path,
    out: str | Path | None = None,
    *,
    scene: str | None = None,
    seconds: float | None = None,
    span: float = SPAN_S,
    step: float = STEP_S,
    backbone: str | Backbone = BACKBONE,
    inception_weights: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """A curve with a point every `step` seconds, and each figure's mean over the `first` and the `last` `span` seconds.

    `source` is a rendered folder, a video or a data set. The backbone `none` leaves the feature distance out. The
    result is also written to the JSON file `out`, if given.
    """
    for name, value in (("--span", span), ("--step", step)):
        if not 0 < value < math.inf:
            raise InputError(f"must be a finite number of seconds above 0, not {value:g}", place=name)
    settings = {"source": source, "scene": scene, "seconds": seconds, "span": span, "step": step, "size": SIZE}
    with evaluation("drift", settings, out, overwrite) as result:
        recording = open_recording(source, scene, seconds=seconds)
        fps, total = recording.scene.fps, recording.scene.frames
        if total < 2 * span * fps - 1e-6:
            raise InputError(f"lasts {total / fps:g} s, less than twice the --span of {span:g} s", source)
        stride = max(1, round(min(step, span) * fps))
        if (points := math.ceil(span * fps / stride - 1e-6)) < 2:
            raise InputError(f"{span:g} s must hold two steps of {stride / fps:g} s", place="--span")
        frames = _frames(total, stride, points)
        _check_pictures(recording, frames, source)
        if seconds is None and total / fps < SECONDS - 1:
            warn(
                result,
                f"the video lasts {total / fps:g} s; figures are comparable at one length, usually {SECONDS:g} s",
            )
        network = None if str(backbone).lower() == NO_BACKBONE else image_backbone(backbone, inception_weights)

        instants = tqdm(_instants(recording, frames), total=len(frames), unit="frame", disable=not progress)
        curve = drift_curve(instants, points, network)
        result |= {"backbone": network and network.name, "seconds": total / fps, "figures": {}, "curve": curve}
        for name in (*DISTANCES, *LOOKS):
            if name in curve[0]:
                first, last = (fmean(point[name] for point in part) for part in (curve[:points], curve[-points:]))
                change = last / first - 1 if name in LOOKS and first > 1e-6 else None
                result["figures"][name] = {"first": first, "last": last, "change": change}
    return result


def _frames(total: int, stride: int, points: int) -> list[int]:
    """Every `stride`th, with the last `points` counted back from the very last frame."""
    closing = range(total - 1 - (points - 1) * stride, total, stride)
    return [*range(0, closing[0], stride), *closing]


def _neighbour(frame: int) -> int:
    return frame - 1 if frame else 1


def _check_pictures(recording: Recording, frames: list[int], source: str | Path) -> None:
    if lacking := {*frames, *map(_neighbour, frames)} - set(recording.whole_frames):
        time_s = recording.scene.time_s[min(lacking)]
        raise InputError(f"lacks a picture at {time_s:g} s; --seconds ends the video before that", source)


def _instants(recording: Recording, frames: list[int]) -> Iterator[Instant]:
    for start in range(0, len(frames), _INSTANTS_A_READ):
        own = frames[start : start + _INSTANTS_A_READ]
        pictures = recording.read([*own, *map(_neighbour, own)], SIZE)
        for row, frame in enumerate(own):
            yield Instant(float(recording.scene.time_s[frame]), pictures[row], pictures[row + len(own)])
