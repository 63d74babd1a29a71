"""Takes a recording's pictures past the judge, a few at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from bridge.batch.report import holds_report
from bridge.evaluation.adherence import regions
from bridge.evaluation.adherence.config import JudgeConfig
from bridge.evaluation.adherence.judge import Judge, Size, in_shape, load_judge
from bridge.evaluation.adherence.labels import LabelIndex
from bridge.evaluation.adherence.tally import Tally
from bridge.evaluation.recordings import Recording, open_recording, rendered_recording
from bridge.evaluation.results import Result, check_writable, evaluation, warn
from bridge.exports.report import refresh_report
from bridge.exports.report.names import REPORT_FILE, is_foreign
from bridge.jobs.counts import check_threshold
from bridge.jobs.output import RUN_FILE, log
from bridge.labels import camera_labels, read_labels
from bridge.scene import Scene
from bridge.scene.adherence_file import ADHERENCE_FILE, Adherence, write_adherence
from bridge.sources.datasets.videos.decoding import probe
from bridge.sources.footage import read_pictures
from generator.errors import InputError

NOTHING_TO_JUDGE = "there is no score: no label is large and visible enough to count, and nothing was invented"
_FRAMES_A_READ = 16


def evaluate_adherence(
    source: str | Path,
    out: str | Path | None = None,
    *,
    detector: str | Path | JudgeConfig | Judge | None = None,
    min_adherence: float | None = None,
    every: int | None = None,
    scene: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """What was drawn, missed and invented in a rendered folder, or in a source's real pictures.

    A rendered folder gets a new `adherence.json` and report. `detector` is a name in `sim_configs/detectors/`, a YAML
    file, or what `load_judge` gave. The result is also written to the JSON file `out`, if given.
    """
    check_threshold(min_adherence)
    if holds_report(Path(source).expanduser()):
        raise InputError("is a batch; give one job's folder, or run the batch with --verify", source)
    with evaluation("adherence", {"source": source, "scene": scene}, out, overwrite) as result:
        recording = open_recording(source, scene)
        if lacking := _lacking(recording.scene):
            raise InputError(lacking, source)
        judge = load_judge(detector, every)
        result["settings"] |= judge.config.model_dump(mode="json")
        if recording.rendered:
            folder = Path(source).expanduser()
            check_writable(folder / ADHERENCE_FILE)
            result |= judge_folder(folder, judge, min_adherence, progress)
            if is_foreign(page := folder / REPORT_FILE):
                warn(result, f"{page} was not written by simreal, so it is kept and does not show this result")
            elif (folder / RUN_FILE).is_file():
                refresh_report(folder)
        else:
            size = max(((camera.width, camera.height) for camera in recording.scene.rig.cameras), key=np.prod)
            labels = camera_labels(recording.scene, size)
            result |= judge_recording(recording, labels, size, judge, min_adherence, progress).model_dump(mode="json")
        if result["score"] is None:
            warn(result, NOTHING_TO_JUDGE)
    return result


def judge_folder(
    folder: str | Path, judge: Judge, threshold: float | None = None, progress: bool = False
) -> dict[str, Any]:
    """Writes the `adherence.json` of a finished or staged output, and returns its content.

    The threshold is the judge's own unless one is given. A scene without labels gets no score.
    """
    check_threshold(threshold)
    recording = rendered_recording(folder := Path(folder).expanduser())
    video = probe(recording.pictures[0, 0].file)
    size = video.width, video.height
    if lacking := _lacking(recording.scene):
        log.warning(f"the scene {lacking}")
        adherence = Tally(judge.config, size).result(0, threshold)
    else:
        labels = read_labels(folder, recording.scene, size)
        adherence = judge_recording(recording, labels, size, judge, threshold, progress)
    write_adherence(folder, adherence)
    return adherence.model_dump(mode="json")


def judge_recording(
    recording: Recording, labels: pa.Table, size: Size, judge: Judge, threshold: float | None, progress: bool = False
) -> Adherence:
    """The pictures are read at `size`, which is that of the table `labels`."""
    scene, config, there = recording.scene, judge.config, recording.pictures.astype(bool)
    chosen = np.flatnonzero(there.any(axis=1))[:: config.every]
    index, tally = LabelIndex(labels, size, config), Tally(config, size)
    areas = regions.Regions(scene) if judge.segment else None
    with tqdm(desc="adherence", total=int(there[chosen].sum()), unit="picture", disable=not progress) as bar:
        for frames in np.split(chosen, range(_FRAMES_A_READ, len(chosen), _FRAMES_A_READ)):
            truth = np.stack([areas.truth(frame) for frame in frames.tolist()]) if areas else None
            for view, camera in enumerate(scene.rig.cameras):
                if not (has := there[frames, view]).any():
                    continue
                pictures = read_pictures(recording.pictures[frames[has], view].tolist(), size)
                found = judge.detect(in_shape(pictures, camera, config.input_px))
                for frame, detections in zip(frames[has].tolist(), found, strict=True):
                    tally.add(frame, camera.name, index.at(frame, camera.name), detections)
                if areas and truth is not None and judge.segment and config.segmenter:
                    seen = judge.segment(in_shape(pictures, camera, config.segmenter.input_px), regions.SIZE)
                    areas.add(truth[has, view], seen)
                bar.update(len(pictures))
    return tally.result(scene.frames, threshold, areas.ious() if areas else (None, None))


def _lacking(scene: Scene) -> str | None:
    absent = [part for part in ("boxes", "calibration") if part in scene.origin.absent]
    return f"has no {' or '.join(absent)}, so there are no labels to check the pictures against" if absent else None
