"""`simreal eval videos`: two sets of finished videos are compared."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bridge.evaluation.protocols import SIZE, VIDEO_FRAMES
from bridge.evaluation.recordings import ALL_SPLITS, Recording, find_recordings, repeats_pictures
from bridge.evaluation.results import Result, add_scores, evaluation, warn
from bridge.jobs.counts import check_counts
from bridge.scene.captures import References
from bridge.scene.timing import DEFAULT_FPS, check_timing
from bridge.sources.footage import read_pictures
from generator.errors import InputError
from generator.evaluation.backbones import INCEPTION, Backbone, load_backbones
from generator.evaluation.realism import FeatureSet, compare


def evaluate_videos(
    real: str | Path,
    generated: str | Path,
    out: str | Path | None = None,
    *,
    split: str = ALL_SPLITS,
    skip: int = 0,
    frames: int | None = None,
    video_frames: int = VIDEO_FRAMES,
    fps: float = DEFAULT_FPS,
    backbone: str | Backbone = INCEPTION,
    video_backbone: str | Backbone | None = None,
    inception_weights: str | Path | None = None,
    i3d_weights: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """FID and FVD between two videos, folders of videos, rendered folders or data sets. `split` is that of `real`.

    Of each view, `frames` frames after the first `skip` count as pictures, and each `video_frames` in a row as a video.
    The result is also written to the JSON file `out`, if given.
    """
    check_timing(fps, None)
    check_counts(skip=(skip, 0), frames=(frames, 1), video_frames=(video_frames, 2))
    settings = {"real": real, "generated": generated, "split": split, "skip": skip, "frames": frames}
    with evaluation(
        "videos", settings | {"video_frames": video_frames, "fps": fps, "size": SIZE}, out, overwrite
    ) as result:
        seconds = None if frames is None else (skip + frames - 0.5) / fps
        sides = {"real": (real, split), "generated": (generated, ALL_SPLITS)}
        found = {
            side: find_recordings(Path(path).expanduser(), own, fps, seconds) for side, (path, own) in sides.items()
        }
        backbones = load_backbones(backbone, video_backbone, inception_weights, i3d_weights)
        sets = {side: FeatureSet(*backbones, video_frames) for side in sides}
        for side, features in sets.items():
            with tqdm(desc=side, total=0, unit="picture", disable=not progress) as bar:
                for clip in _clips(found[side], skip, video_frames, bar, result):
                    features.add(read_pictures(list(clip), SIZE))
                    bar.update(len(clip))
            if not features.pictures.count:
                raise InputError(f"has no pictures{f' after the first {skip} frames' * bool(skip)}", sides[side][0])
        result["scenes"] = {side: list(recordings) for side, recordings in found.items()}
        add_scores(result, compare(*sets.values()))
    return result


def _clips(
    recordings: dict[str, Callable[[], Recording]], skip: int, length: int, bar: tqdm, result: Result
) -> Iterator[References]:
    """Runs of at most `length` pictures of one view, none of which spans a frame without a picture."""
    for opened, open_it in enumerate(recordings.values(), start=1):
        pictures = open_it().pictures[skip:]
        if repeats_pictures(pictures):
            warn(result, "some videos repeat pictures, since they are slower than --fps")
        there = pictures.astype(bool)
        if not there.all():
            warn(result, "some frames have no picture, and no video is taken across them")
        bar.total = round((bar.n + there.sum()) * len(recordings) / opened)
        for view, has_picture in zip(pictures.T, there.T, strict=True):
            for start, stop in np.flatnonzero(np.diff(has_picture, prepend=False, append=False)).reshape(-1, 2):
                yield from (view[first : min(first + length, stop)] for first in range(start, stop, length))
