"""Joins the exports of a batch's jobs into one data set."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from bridge.exports.links import share_files
from bridge.jobs.formats import Format
from bridge.scene.folder import read_json
from generator.errors import InputError
from generator.files import atomic_folder

MERGED = (Format.NUSCENES, Format.CLIPGT, Format.OPENDWM)
"""The formats whose tools take a data set of several scenes."""
MERGE_FILE = "merged.json"

log = logging.getLogger("simreal")


def merge_exports(to: str, job_folders: Sequence[Path], target: Path, progress: bool = False) -> None:
    """Makes the folder `target` one data set of the finished jobs' exports, replacing an earlier merge.

    nuScenes has one set of tables for all scenes, and the others have a folder for each.
    """
    roots = [folder / to for folder in job_folders]
    if missing := next((root for root in roots if not root.is_dir()), None):
        raise InputError("is missing; delete its job's folder and run the batch again", missing)
    earlier = read_json(target / MERGE_FILE)["entries"] if (target / MERGE_FILE).is_file() else ()
    with atomic_folder(target, MERGE_FILE, overwrite=True, owned=earlier) as staged:
        scenes, notes = [folder.name for folder in job_folders], list[str]()
        if to == Format.NUSCENES:
            # Imported here because it is slow to load, and every batch imports this module.
            from bridge.exports.nuscenes.merge import merge_data_sets

            scenes, notes = merge_data_sets(roots, staged, progress)
        else:
            for root, name in zip(roots, scenes, strict=True):
                share_files(root, staged / name)
        jobs = {folder.name: scene for folder, scene in zip(job_folders, scenes, strict=True)}
        content = {"format": to, "scenes": jobs, "notes": notes, "entries": sorted(e.name for e in staged.iterdir())}
        (staged / MERGE_FILE).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    for note in notes:
        log.info(note)
