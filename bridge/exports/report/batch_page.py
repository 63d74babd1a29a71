"""`index.html`: a batch's jobs in one table."""

import base64
import logging
from pathlib import Path
from typing import Any

from bridge.batch.report import BATCH_FILE
from bridge.batch.scores import adherence_summary
from bridge.exports.report.document import Document
from bridge.exports.report.names import INDEX_FILE, REPORT_FILE, THUMBNAIL_FILE, is_foreign
from bridge.exports.report.privacy import Privacy
from bridge.exports.report.stored import Batch, Job
from bridge.scene.folder import read_json
from generator.config import validate

MAX_BATCH_BYTES = 512 << 20
_DOCUMENT = Document("index.html", ("base.css", "index.css"), ("dom.js", "table.js", "index.js"))
_AS_STORED = {"folder", "status", "scene", "case", "frames", "time_s", "remarks", "fault", "score", "adherence"}

log = logging.getLogger("simreal")


class BatchPage:
    def __init__(self, folder: Path, batch: dict[str, Any] | None = None) -> None:
        """`batch` is in place of the folder's `batch.json`."""
        file = folder / BATCH_FILE
        self._folder, self._is_stored = folder, batch is None
        self.batch = validate(Batch, read_json(file, MAX_BATCH_BYTES) if batch is None else batch, file)
        self._privacy = Privacy(*(job.source for job in self.batch.jobs), *map(str, self.batch.settings.values()))

    def write(self) -> Path:
        # A finished batch must not fail for the sake of its index.
        if is_foreign(page := self._folder / INDEX_FILE):
            log.warning(f"{page} was not written by simreal, so it is kept and the batch has no index")
            return page
        return _DOCUMENT.write(page, self._data(alone=False))

    def export(self, target: Path) -> Path:
        """The same page with its thumbnails inside, and no links to the jobs."""
        return _DOCUMENT.write(target, self._data(alone=True), {})

    def _data(self, alone: bool) -> dict[str, Any]:
        batch = self.batch
        return {
            "title": self._folder.resolve().name,
            "command": batch.command,
            "model": batch.model and self._privacy.value(batch.model),
            "release": batch.simreal,
            "settings": self._privacy.settings(batch.settings),
            "files": None if alone else {"report": REPORT_FILE, "thumbnail": THUMBNAIL_FILE},
            "jobs": [self._job(job, alone) for job in batch.jobs],
        }

    def _job(self, job: Job, alone: bool) -> dict[str, Any]:
        row = job.model_dump(include=_AS_STORED, exclude_none=True)
        given = {key: getattr(job, key) for key in ("source", "parameters", "weather", "rig")}
        given["seed"] = job.seed if job.kept_seed is None else job.kept_seed
        row |= {key: self._privacy.value(value) for key, value in given.items() if value is not None}
        if self._is_stored and job.has_result:
            row |= adherence_summary(self._folder / job.folder)
        if job.cause:
            row["cause"] = self._privacy.text(job.cause)
        if len(job.tried_seeds) > 1:
            row["tries"] = len(job.tried_seeds)
        if job.has_result and (self._folder / job.folder / REPORT_FILE).is_file():
            row["hasReport"] = True
            if (thumbnail := self._folder / job.folder / THUMBNAIL_FILE).is_file():
                row["thumbnail"] = base64.b64encode(thumbnail.read_bytes()).decode() if alone else True
        return row
