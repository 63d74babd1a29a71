"""`simreal view`: finds a folder's page, and writes it if need be."""

import logging
import os
from pathlib import Path

from tqdm import tqdm

from bridge.batch.report import BATCH_FILE
from bridge.exports.report.batch_page import BatchPage
from bridge.exports.report.document import check_replaceable
from bridge.exports.report.names import INDEX_FILE, RECORDED_FILE, REPORT_FILE
from bridge.jobs.ownership import RUN_FILE, SCENE_FOLDER, SURROUND_FILE
from bridge.scene.adherence_file import ADHERENCE_FILE
from bridge.scene.folder import HEADER
from generator.errors import InputError

log = logging.getLogger("simreal")


def page_of(path: Path, export: Path | None, recorded: bool, progress: bool) -> Path:
    folder = _folder_of(path)
    if export is not None:
        if export.suffix.lower() not in (".html", ".htm"):
            raise InputError("must be a file that ends in .html", export, "--export")
        check_replaceable(export)
    if not (folder / BATCH_FILE).is_file():
        return _report_of(folder, export, recorded, progress)
    if recorded:
        raise InputError("applies to one output, not to a batch", folder, "--recorded")
    return _index_of(folder, export, progress)


def _folder_of(path: Path) -> Path:
    if not path.exists():
        raise InputError("no such folder", path)
    folder = path if path.is_dir() else path.parent
    if path.is_file() and path.name not in (REPORT_FILE, INDEX_FILE, RUN_FILE, BATCH_FILE, SURROUND_FILE, HEADER):
        raise InputError("is a file; give the folder that render, drive, convert, record or batch wrote", path)
    if (whole := folder.resolve()).name == SCENE_FOLDER and (whole.parent / RUN_FILE).is_file():
        return whole.parent
    if not any((folder / name).is_file() for name in (RUN_FILE, BATCH_FILE, HEADER)):
        raise InputError(f"holds no {RUN_FILE}, {BATCH_FILE} or {HEADER}, so it is no output, batch or scene", folder)
    return folder


def _report_of(folder: Path, export: Path | None, recorded: bool, progress: bool) -> Path:
    if export is None and not recorded and _will_do(folder / REPORT_FILE):
        return folder / REPORT_FILE
    # Imported here because the drawing code takes longer to load than a finished page takes to open.
    from bridge.exports.report.output_page import OutputPage

    if (export is None or recorded) and not os.access(folder, os.W_OK):
        raise InputError("cannot be written to; --export FILE.html puts the report elsewhere", folder)
    page = OutputPage(folder)
    if recorded:
        page.add_real_pictures(progress)
    return page.write() if export is None else page.export(export)


def _will_do(page: Path) -> bool:
    """Whether the report is there, and no older than what it shows or else cannot be replaced."""
    check_replaceable(page)
    if not page.is_file():
        return False
    folder = page.parent
    shown = [folder / name for name in (ADHERENCE_FILE, RECORDED_FILE, HEADER)]
    shown += [*folder.glob("*.parquet"), *(folder / SCENE_FOLDER).glob("*")]
    written = page.stat().st_mtime
    return not os.access(folder, os.W_OK) or all(file.stat().st_mtime <= written for file in shown if file.exists())


def _index_of(folder: Path, export: Path | None, progress: bool) -> Path:
    if export is None:
        check_replaceable(folder / INDEX_FILE)
    index = BatchPage(folder)
    if os.access(folder, os.W_OK):
        results = (folder / job.folder for job in index.batch.jobs if job.has_result)
        lacking = [job for job in results if (job / SURROUND_FILE).is_file() and not (job / REPORT_FILE).exists()]
        for job in tqdm(lacking, "reports", leave=False, disable=not (progress and lacking)):
            try:
                _report_of(job, None, False, False)
            except InputError as error:
                log.warning(f"{job.name} has no report: {error}")
    elif export is None and (folder / INDEX_FILE).is_file():
        return folder / INDEX_FILE
    return index.write() if export is None else index.export(export)
