"""The pictures that a scene was recorded with, as a second video of its report."""

import tempfile
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bridge.exports.report.clips import copy_beginning
from bridge.exports.report.stored import Run
from bridge.exports.video import RigVideos
from bridge.jobs.output import file_hash, log
from bridge.jobs.ownership import RUN_FILE, SURROUND_FILE
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Scene
from bridge.scene.folder import EGO_FILE, read_json, read_scene
from generator.config import validate
from generator.errors import InputError
from generator.files import SCRATCH_PREFIX

RECORDED_SIZE = DEFAULT_SIZE
_FRAMES_AT_ONCE = 16


def copy_carla_frames(run: Run, scene: Scene, target: Path) -> None:
    """If the scene came from a recording that has them, and is still seen from the same places."""
    for name, digest in run.inputs.items():
        if (file := Path(name)).name != EGO_FILE or not file.is_file() or run.command == "drive":
            continue
        source = file.absolute().parent.parent
        if not all((source / entry).is_file() for entry in (SURROUND_FILE, RUN_FILE)) or file_hash(file) != digest:
            continue
        try:
            is_recording = validate(Run, read_json(source / RUN_FILE), source / RUN_FILE).command == "record"
            if is_recording and _same_views(read_scene(file.parent), scene):
                copy_beginning(source / SURROUND_FILE, scene.frames / scene.fps, target)
        except InputError as error:
            # The job itself did not need these files, and its result must not be lost for them.
            log.warning(f"the report lacks CARLA's own frames: {error}")


def _same_views(first: Scene, second: Scene) -> bool:
    one, other = (
        np.concatenate(
            [scene.rig.cameras_from_world(scene.world_from_ego(0)).ravel()]
            + [camera.intrinsics_at(1, 1).ravel() for camera in scene.rig.cameras]
        )
        for scene in (first, second)
    )
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=1e-3)


def film_real_pictures(scene: Scene, target: Path, progress: bool) -> None:
    """Those of a data set, with black where a camera has none."""
    # Imported here because the picture libraries are slow to load, and few reports need them.
    from bridge.sources.footage import read_pictures

    if scene.captures is None or not (there := scene.captures.has_picture).any():
        raise InputError("the scene refers to no real pictures; a data set's does, without --rig", place="--recorded")
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=target.parent) as scratch:
        with (
            RigVideos(Path(scratch), scene.rig, RECORDED_SIZE, scene.fps, "the data set's own pictures") as videos,
            tqdm(total=scene.frames, desc="real pictures", unit="frame", leave=False, disable=not progress) as bar,
        ):
            for start in range(0, scene.frames, _FRAMES_AT_ONCE):
                some = slice(start, start + _FRAMES_AT_ONCE)
                frames = np.zeros((*there[some].shape, *RECORDED_SIZE[::-1], 3), np.uint8)
                frames[there[some]] = read_pictures(list(scene.captures.pictures[some][there[some]]), RECORDED_SIZE)
                for views in frames:
                    videos.append(views)
                bar.update(len(frames))
        (Path(scratch) / SURROUND_FILE).replace(target)
