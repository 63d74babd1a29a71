"""The segments at or below a path, in either version."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.datasets.base import unknown_scene
from bridge.sources.datasets.folders import scenes_in_split, split_of_folder
from bridge.sources.datasets.waymo import data_files, is_record_file, v1, v2
from bridge.sources.datasets.waymo.records import HEADER_BYTES
from bridge.sources.datasets.waymo.scenes import build_scene
from bridge.sources.datasets.waymo.segment import STAMP, Segment

_SEGMENT_FILE = re.compile(r"segment-(.+?)(_with_camera_labels)?\.tfrecords?$", re.IGNORECASE)
_CONTEXT_TAG = b"\x0a"


class Waymo:
    """A `Dataset` whose scenes are named as their segments. Of one that is here in both versions, v1 is read."""

    name = "waymo"

    def __init__(self, path: Path) -> None:
        found = list(data_files(path))
        # Alone, a file of another of Waymo's data sets is listed, so that reading it says what it is.
        found = [file for file in found if _may_be_segment(file)] or found
        self._root, self._files = path, dict[str, Path]()
        for file in sorted(found, key=lambda file: not is_record_file(file.name)):
            self._files.setdefault(_segment_name(file), file)

    def scenes(self, split: str | None = None) -> list[str]:
        splits = {
            name: split_of_folder(file.parent) or split_of_folder(file.parent.parent)
            for name, file in self._files.items()
        }
        return scenes_in_split(splits, split, self._root)

    def seconds(self, scene: str) -> float | None:
        if is_record_file((file := self._file(scene)).name):
            return v1.span_s(file)
        stamps = v2.read_columns(v2.component_file(file, "vehicle_pose"), [STAMP]).values(STAMP, pa.int64())
        return float(np.ptp(stamps)) / 1e6 if len(stamps) else None

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        file = self._file(scene)
        segment = v1.read_segment(file) if is_record_file(file.name) else _with_map(v2.read_segment(file), file)
        return build_scene(segment, fps, seconds)

    def _file(self, scene: str) -> Path:
        if scene not in self._files:
            raise unknown_scene(scene, self.scenes(), self._root)
        return self._files[scene]


def _segment_name(file: Path) -> str:
    if named := _SEGMENT_FILE.search(file.name):
        return named[1]
    return file.name if "-" in file.suffix else file.stem


def _may_be_segment(file: Path) -> bool:
    if not is_record_file(file.name) or _SEGMENT_FILE.search(file.name):
        return True
    with file.open("rb") as stream:
        return stream.read(HEADER_BYTES + 1)[HEADER_BYTES:] == _CONTEXT_TAG


def _record_file_beside(file: Path) -> Path | None:
    """The same segment in v1: in the folder of the v2 download, or in one next to it."""
    home = file.parent.parent
    split = home.name if split_of_folder(home) else ""
    root = home.parent if split else home
    try:
        roots = [root, root.parent, *sorted(root.parent.iterdir())]
    except OSError:
        roots = [root]
    names = (f"segment-{file.stem}_with_camera_labels.tfrecord", f"segment-{file.stem}.tfrecord")
    places = (folder / inner / split / name for folder in roots for inner in ("", "individual_files") for name in names)
    return next((place for place in places if os.path.isfile(place)), None)  # noqa: PTH113 (others' folders may be closed)


def _with_map(segment: Segment, file: Path) -> Segment:
    if (record_file := _record_file_beside(file)) is None:
        note = "Waymo's v2 has no maps. The segment's v1 TFRecord file gives one, if it lies in a folder beside v2's."
        return replace(segment, notes=(note,))
    other = v1.read_segment(record_file)
    note = (
        f"The map is that of {record_file.name}."
        if other.map
        else f"Waymo's v2 has no maps, nor has {record_file.name}."
    )
    return replace(segment, map=other.map, files=(*segment.files, record_file), repairs=other.repairs, notes=(note,))
