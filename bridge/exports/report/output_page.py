"""`report.html`: an output's video, labels and findings."""

from pathlib import Path
from typing import Any

from bridge.exports.report.clips import describe_clip, write_thumbnail
from bridge.exports.report.document import Document, check_replaceable
from bridge.exports.report.facts import facts_of
from bridge.exports.report.findings import event_findings, failure_boxes, failure_findings
from bridge.exports.report.geometry import Geometry
from bridge.exports.report.names import RECORDED_FILE, REPORT_FILE, THUMBNAIL_FILE
from bridge.exports.report.recorded import RECORDED_SIZE, copy_carla_frames, film_real_pictures
from bridge.exports.report.stored import Run, Score
from bridge.jobs.ownership import RUN_FILE, SCENE_FOLDER, SURROUND_FILE
from bridge.labels import read_labels
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene.adherence_file import ADHERENCE_FILE, read_adherence
from bridge.scene.folder import HEADER, read_json, read_scene
from generator.config import validate
from generator.errors import InputError

MAX_EMBEDDED_BYTES = 512 << 20
_SCRIPTS = "dom table data drive player lens overlays views plan timeline panels controls report"
_DOCUMENT = Document("report.html", ("base.css", "report.css"), [f"{name}.js" for name in _SCRIPTS.split()])


class OutputPage:
    def __init__(self, folder: Path, record: dict[str, Any] | None = None) -> None:
        """`folder` is an output, or a scene folder. `record` is in place of its `run.json`."""
        is_scene = (folder / HEADER).is_file()
        if record is None:
            record = {} if is_scene else read_json(folder / RUN_FILE)
        self._folder, self._run = folder, validate(Run, record, folder / RUN_FILE)
        self._scene = read_scene(folder if is_scene else folder / SCENE_FOLDER)
        self._size, self._video = self._run.size or DEFAULT_SIZE, folder / SURROUND_FILE
        self._recorded = folder / RECORDED_FILE

    def add_real_pictures(self, progress: bool) -> None:
        if not self._recorded.is_file():
            film_real_pictures(self._scene, self._recorded, progress)

    def write(self) -> Path:
        check_replaceable(page := self._folder / REPORT_FILE)
        if not self._recorded.is_file():
            copy_carla_frames(self._run, self._scene, self._recorded)
        data = self._data()
        if self._video.is_file():
            write_thumbnail(self._video, self._scene, self._size, self._folder / THUMBNAIL_FILE)
        return _DOCUMENT.write(page, data)

    def export(self, target: Path) -> Path:
        """The same page with its videos inside."""
        data = self._data()
        videos = {clip["file"]: self._folder / clip["file"] for clip in data["clips"].values()}
        if (total := sum(file.stat().st_size for file in videos.values())) > MAX_EMBEDDED_BYTES:
            limit = f"more than the {MAX_EMBEDDED_BYTES >> 20} MiB that one page can hold"
            raise InputError(f"its videos have {total >> 20} MiB, {limit}; zip the folder instead", self._folder)
        return _DOCUMENT.write(target, data, videos)

    def _data(self) -> dict[str, Any]:
        folder, scene, size = self._folder, self._scene, self._size
        clips, adherence, file = self._clips(), read_adherence(folder), folder / "score.json"
        score = validate(Score, read_json(file), file) if file.is_file() else None
        findings = [
            *(event_findings(score, scene) if score else ()),
            *(failure_findings(adherence) if adherence else ()),
        ]
        return {
            "facts": facts_of(self._run, scene, score, adherence, clips),
            "clips": clips,
            "canFilm": "recorded" not in clips and bool(scene.captures and scene.captures.has_picture.any()),
            "scene": Geometry(scene, size).data(read_labels(folder, scene, size) if clips else None),
            "findings": sorted(findings, key=lambda finding: finding["frame"]),
            "failures": adherence and failure_boxes(adherence, scene, size, folder / ADHERENCE_FILE),
        }

    def _clips(self) -> dict[str, dict[str, Any]]:
        clips, rig = {}, self._scene.rig
        if self._video.is_file():
            is_shaded = self._run.model in (None, "preview")
            title = "CARLA" if self._run.command == "record" else "Preview" if is_shaded else "Generated"
            clips["video"] = describe_clip(self._video, title, rig, self._size) | {"fps": self._scene.fps}
        if self._recorded.is_file():
            title = "Real" if self._scene.captures else "CARLA"
            clips["recorded"] = describe_clip(self._recorded, title, rig, RECORDED_SIZE)
        return clips
