"""Each scene's split and name. Detectors know a split by the names of nuScenes' scenes in it, so those are used."""

import json
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from bridge.sources.datasets.nuscenes.labels import SPLITS_FILE, split_scenes
from bridge.sources.datasets.nuscenes.supplement import Supplement

VAL_ONE_IN = 5
SPLITS = ("train", "val")
_FIRST_UNOFFICIAL = 2000


def name_scenes(scenes: Sequence[Supplement], folder: Path) -> tuple[list[str], list[str]]:
    """Writes `splits.json`, and gives the scenes' names and notes for the user."""
    splits, unofficial = _splits(scenes), (f"scene-{number}" for number in count(_FIRST_UNOFFICIAL))
    own = {scene.drive for scene in scenes if _official_split(scene)}
    free = {split: chain(sorted(split_scenes(split) - own), unofficial) for split in SPLITS}
    names = []
    for scene, split in zip(scenes, splits, strict=True):
        names.append(scene.drive if scene.drive and scene.drive in own else next(free[split]))
        own.discard(scene.drive)
    listed = {split: [name for name, its in zip(names, splits, strict=True) if its == split] for split in SPLITS}
    content = {f"simreal_{split}": members for split, members in (listed | {"all": names}).items()}
    (folder / SPLITS_FILE).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    notes = [f"Scenes: {len(listed['train']):,} in the split train and {len(listed['val']):,} in val."]
    for split, members in listed.items():
        if beyond := len(set(members) - split_scenes(split)):
            notes.append(f"nuScenes' {split} has too few names: {beyond:,} scenes are only in simreal_{split}.")
    return names, notes


def _official_split(scene: Supplement) -> str | None:
    return next((split for split in SPLITS if scene.drive in split_scenes(split)), None)


def _splits(scenes: Sequence[Supplement]) -> list[str]:
    """A drive's hash decides, so that it stays in its split when others are added, unless one would be empty."""
    official = {scene.family: split for scene in scenes if (split := _official_split(scene))}
    others = sorted({scene.family for scene in scenes} - official.keys())
    chosen = official | {family: "train" if int(family, 16) % VAL_ONE_IN else "val" for family in others}
    if others and "train" not in chosen.values():
        chosen[others[-1]] = "train"
    if others and "val" not in chosen.values():
        chosen[others[0]] = "val"
    return [_official_split(scene) or chosen[scene.family] for scene in scenes]
