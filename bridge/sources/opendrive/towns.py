"""Finds the OpenDRIVE file of a CARLA town from its name."""

import os
import re
from pathlib import Path

from generator.errors import InputError

GENERATED_WORLD = "OpenDriveMap"
"""What CARLA calls any world that it built from a user's OpenDRIVE."""

# Packaged releases on Unreal 4 and 5, then checkouts of the source.
_MAP_FOLDERS = tuple(
    f"{checkout}{project}/Content/Carla/Maps" for checkout in ("", "Unreal/") for project in ("CarlaUE4", "CarlaUnreal")
)


def town_name(name: str) -> str:
    """`Town01` from `Town01`, `Town01.xodr` or `/Game/Carla/Maps/Town01`."""
    return re.split(r"[/\\]", name.strip())[-1].removesuffix(".xodr")


def find_town(name: str, beside: Path) -> Path:
    """The town's .xodr: next to the file `beside`, in a `maps` folder there or further up, or under `CARLA_ROOT`.

    A layered town such as `Town01_Opt` has the roads of `Town01`, so either file serves for both.
    """
    town = town_name(name)
    if town == GENERATED_WORLD:
        # CARLA overwrites its file of that name with each world that it generates.
        raise InputError("its world was generated from an OpenDRIVE file; pass that file with --map", beside)
    plain = town.removesuffix("_Opt")
    here, root = beside.resolve(), os.environ.get("CARLA_ROOT")
    here = here if here.is_dir() else here.parent
    folders = [here, *(parent / "maps" for parent in (here, *here.parents))]
    if root:
        for maps in (Path(root).expanduser() / folder for folder in _MAP_FOLDERS):
            # Large maps keep their OpenDRIVE in a folder of their own.
            folders += [maps / "OpenDrive", maps / plain / "OpenDrive"]
    for folder in folders:
        files = {file.stem.casefold(): file for file in folder.glob("*.xodr") if file.is_file()}
        for stem in (town, plain, f"{plain}_Opt"):
            if found := files.get(stem.casefold()):
                return found
    searched = f"it is not under CARLA_ROOT ({root})" if root else "CARLA_ROOT is not set"
    raise InputError(
        f"needs the map {plain}.xodr, which CARLA keeps in {_MAP_FOLDERS[0]}/OpenDrive; {searched}. "
        "Pass it with --map, or put it in a folder named maps beside this file",
        beside,
    )
