"""Joins data sets of one scene each. Their tokens and file names differ already; names and clocks are dealt anew."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from bridge.exports.links import share_files
from bridge.exports.nuscenes.splits import name_scenes
from bridge.exports.nuscenes.tables import START_US, VERSION, Record, write_table
from bridge.scene.folder import read_json
from bridge.sources.datasets.nuscenes.supplement import FOLDER, read_supplement
from generator.errors import InputError

PAUSE_US = 10_000_000
"""Between two scenes. Loaders sort all samples by time, so scenes must not overlap."""
MAX_TABLE_BYTES = 4 << 30
_SHARED = ("category", "attribute", "visibility", "sensor")
_OWN = ("log", "map", "calibrated_sensor", "instance", "sample_annotation")
_TIMED = ("sample", "sample_data", "ego_pose")


def merge_data_sets(roots: Sequence[Path], target: Path, progress: bool) -> tuple[list[str], list[str]]:
    """Gives each root's scene name, and notes for the user."""
    scenes = {root: _table(root, "scene")[0] for root in roots}
    first = {scene["token"]: root for root, scene in reversed(scenes.items())}
    distinct = [root for root in roots if first[scenes[root]["token"]] == root]
    supplements, shifts, elapsed_us = [], {}, 0
    for root in tqdm(distinct, "merging", unit="scene", disable=not progress):
        if (supplement := read_supplement(root / VERSION, scenes[root]["token"])) is None:
            raise InputError("is not as simreal exported it; run its job again", root)
        supplements.append(supplement)
        shifts[root] = elapsed_us
        elapsed_us += _table(root, "sample")[-1]["timestamp"] - START_US + PAUSE_US
        for part in ("samples", "sweeps", "maps", f"{VERSION}/{FOLDER}"):
            if (root / part).is_dir():
                share_files(root / part, target / part)

    folder = target / VERSION
    names, notes = name_scenes(supplements, folder)
    write_table(folder, "scene", (scenes[root] | {"name": name} for root, name in zip(distinct, names, strict=True)))
    for table in _SHARED:
        write_table(folder, table, {record["token"]: record for record in _rows(distinct, table)}.values())
    for table in _OWN:
        write_table(folder, table, _rows(distinct, table))
    for table in _TIMED:
        write_table(folder, table, _retimed(shifts, table))
    if twins := len(roots) - len(distinct):
        notes.append(f"{twins:,} jobs gave the very same scene as another, which the data set holds once.")
    named = dict(zip(distinct, names, strict=True))
    return [named[first[scenes[root]["token"]]] for root in roots], notes


def _table(root: Path, name: str) -> list[Record]:
    records: list[Record] = read_json(root / VERSION / f"{name}.json", MAX_TABLE_BYTES)
    return records


def _rows(roots: Iterable[Path], table: str) -> Iterator[Record]:
    return (record for root in roots for record in _table(root, table))


def _retimed(shifts_us: dict[Path, int], table: str) -> Iterator[Record]:
    for root, shift_us in shifts_us.items():
        yield from (record | {"timestamp": record["timestamp"] + shift_us} for record in _table(root, table))
