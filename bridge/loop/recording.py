"""Streams a run to its output folder: the scene, the controls and the videos."""

import json
import shutil
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from bridge.exports.video import RigVideos
from bridge.jobs.output import SCENE_FOLDER
from bridge.loop.agents.recorded import CONTROL_FILE, CONTROL_SCHEMA
from bridge.loop.episode import Episode, Step
from bridge.loop.pictures import ModelImager
from bridge.scene.frames import Frame
from bridge.scene.journal import Journal, finish_journal

SCORE_FILE = "score.json"
_GROUP_ROWS = 1024
_BURST_FRAMES = 32
"""Frames are stored several at a time, which is cheaper."""


class Recorder:
    """An observer of one run, and a context manager: the folder is complete when it is left without an error."""

    def __init__(self, folder: Path, episode: Episode, caption: str) -> None:
        self.prompts: dict[str, list[dict[str, Any]]] = {camera.name: [] for camera in episode.rig.cameras}
        """For each camera, every prompt with the frame at which it takes over."""
        self._folder, self._episode, self._caption = folder, episode, caption
        self._scratch, self._rows, self._open = folder / "journal", list[tuple[Any, ...]](), ExitStack()
        self._seen: tuple[Any, ...] = ()
        self._waiting: list[Frame] = []

    def __enter__(self) -> Self:
        self._scratch.mkdir()
        self.journal = self._open.enter_context(Journal(self._scratch, self._episode.fps))
        schema = CONTROL_SCHEMA.with_metadata({"control_hz": repr(float(self._episode.control_hz))})
        self._controls = self._open.enter_context(pq.ParquetWriter(self._scratch / CONTROL_FILE, schema))
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: Any) -> None:
        if error_type is not None:
            self._open.__exit__(error_type, *rest)
            return
        with self._open:
            for picture in self._episode.drain():
                self._videos.append(picture.views)
            self._flush()
            self._store_frames()
        scene = self._folder / SCENE_FOLDER
        finish_journal(self._scratch, scene, lambda _: self._episode.course.rehearsal.map)
        (self._scratch / CONTROL_FILE).rename(scene / CONTROL_FILE)
        shutil.rmtree(self._scratch)
        (self._folder / SCORE_FILE).write_text(json.dumps(self._episode.score(), indent=1) + "\n", encoding="utf-8")

    def __call__(self, episode: Episode, step: Step) -> None:
        if step.control is None:
            videos = RigVideos(self._folder, episode.rig, episode.imager.size, episode.fps, self._caption, quick=True)
            self._videos = self._open.enter_context(videos)
        else:
            self._rows.append((*self._seen, *astuple(step.control)))
            if len(self._rows) == _GROUP_ROWS:
                self._flush()
        seen = step.observation
        self._seen = (seen.step, seen.time_s, seen.frame_index, seen.frame_age_s, seen.ego.speed)
        if step.is_frame:
            if isinstance(episode.imager, ModelImager):
                for listed, text in zip(self.prompts.values(), episode.imager.conditions.prompts[0], strict=True):
                    if not listed or listed[-1]["text"] != text:
                        listed.append({"frame": self.journal.frames + len(self._waiting), "text": text})
            self._waiting.append(seen.truth.frame)
            if len(self._waiting) == _BURST_FRAMES:
                self._store_frames()
        if step.picture is not None:
            self._videos.append(step.picture.views)

    def _store_frames(self) -> None:
        for frame in self._waiting:
            self.journal.append(frame, self._episode.rig)
        self._waiting.clear()

    def _flush(self) -> None:
        if self._rows:
            self._controls.write_table(pa.table(list(zip(*self._rows, strict=True)), schema=CONTROL_SCHEMA))
            self._rows.clear()
