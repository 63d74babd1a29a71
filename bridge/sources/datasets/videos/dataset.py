"""Each drive as a `Scene` that has pictures, perhaps layouts, and stand-ins for the rest."""

import hashlib
import os
from pathlib import Path

import numpy as np

from bridge.scene import Boxes, Camera, Captures, Origin, Part, Poses, Rig, Scene, Shots, VideoFrame
from bridge.scene.poses import Floats
from bridge.scene.timing import DEFAULT_FPS, frame_times
from bridge.scene.weather import UNSTATED
from bridge.sources.datasets.base import unknown_scene
from bridge.sources.datasets.folders import known_split, scenes_in_split
from bridge.sources.datasets.videos.cameras import stand_in
from bridge.sources.datasets.videos.decoding import probe
from bridge.sources.datasets.videos.drives import LAYOUTS, Drive, find_drives
from bridge.sources.datasets.videos.timeline import Timeline, timeline_of
from generator.errors import InputError

VAL_ONE_IN = 20
_ABSENT: tuple[Part, ...] = ("map", "calibration", "boxes", "poses", "lidar")


def split_by_name(key: str) -> str:
    """It stays the same when files are added, moved or converted to another format."""
    return "train" if int.from_bytes(hashlib.sha256(os.fsencode(key)).digest()[:8]) % VAL_ONE_IN else "val"


class Videos:
    """A `Dataset`. Folders named after splits give the split; without any, each drive's name does."""

    name = "videos"

    def __init__(self, path: Path) -> None:
        self._root, self._drives = path, find_drives(path)

    def scenes(self, split: str | None = None) -> list[str]:
        if any(drive.split for drive in self._drives.values()):
            return scenes_in_split({name: drive.split for name, drive in self._drives.items()}, split, self._root)
        wanted = split and known_split(split)
        if wanted == "test":
            raise InputError("has no test folder; videos without split folders are in train or val", self._root)
        return sorted(name for name, drive in self._drives.items() if wanted in (None, split_by_name(drive.key)))

    def seconds(self, scene: str) -> float:
        return timeline_of(self._drive(scene)).span_s

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        drive = self._drive(scene)
        timeline = timeline_of(drive)
        time_s = frame_times(timeline.span_s, fps, seconds)
        ego = Poses(np.zeros((len(time_s), 3)), np.tile([1.0, 0, 0, 0], (len(time_s), 1)))
        rig = Rig(_cameras(drive))
        shots = [_shots(drive, timeline, camera.name, time_s) for camera in rig.cameras]
        videos = [file for chunk in drive.chunks for file in chunk.values()]
        layouts = {file: drive.layout_file(file) for file in videos}
        files = (*videos, *filter(None, layouts.values()))
        origin = Origin(files, None, timeline.repairs, tuple(_notes(drive, layouts)), _ABSENT)
        captures = Captures.nearest(time_s, fps, ego, shots)
        return Scene(fps, time_s, ego, Boxes.empty(), rig, (), ((0.0, UNSTATED),), origin, captures=captures)

    def _drive(self, scene: str) -> Drive:
        if scene not in self._drives:
            raise unknown_scene(scene, self.scenes(), self._root)
        return self._drives[scene]


def _cameras(drive: Drive) -> tuple[Camera, ...]:
    """Clockwise from the front left."""
    first_files = {name: file for chunk in reversed(drive.chunks) for name, file in chunk.items()}
    cameras = [
        stand_in(name, probe(file).width, probe(file).height, file) for name, file in sorted(first_files.items())
    ]

    def clockwise(camera: Camera) -> float:
        x, y = camera.ego_from_camera[:2, 2]
        return float((80 - np.degrees(np.arctan2(y, x))) % 360)

    return tuple(sorted(cameras, key=clockwise))


def _shots(drive: Drive, timeline: Timeline, camera: str, time_s: Floats) -> Shots:
    """Only the frames nearest to those times are referenced."""
    wanted = np.unique(np.floor(time_s * timeline.fps + 0.5 - 1e-6).astype(np.int64))
    frames: list[int] = []
    pictures: list[VideoFrame] = []
    layouts: list[VideoFrame | None] = []
    for chunk, start, stop in zip(drive.chunks, timeline.starts, (*timeline.starts[1:], timeline.frames), strict=True):
        if (file := chunk.get(camera)) is None:
            continue
        info, layout_file = probe(file), drive.layout_file(file)
        own = wanted[slice(*np.searchsorted(wanted, [start, min(stop, start + info.frames)]))].tolist()
        if layout_file and (count := probe(layout_file).frames) != info.frames:
            raise InputError(f"has {count} frames, but the video that it belongs to has {info.frames}", layout_file)
        frames += own
        pictures += [VideoFrame(file, frame - start) for frame in own]
        layouts += [VideoFrame(layout_file, frame - start) if layout_file else None for frame in own]
    return Shots(np.array(frames) / timeline.fps, pictures, layouts=layouts)


def _notes(drive: Drive, layouts: dict[Path, Path | None]) -> list[str]:
    if drive.home is None:
        return []
    notes = [f"The layouts are the videos in {LAYOUTS}, stretched to the pictures."]
    if lacking := [file for file, layout in layouts.items() if layout is None]:
        notes.append(
            f"{len(lacking)} videos have no layout video, the first being {lacking[0].relative_to(drive.home)}."
        )
    if (drive.home / "captions").is_dir():
        notes.append("The files in captions are not used.")
    return notes
