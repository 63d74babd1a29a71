"""An earlier result of `simreal drive`, as what is needed to drive it again."""

import json
from pathlib import Path
from typing import Any

from bridge.jobs.output import RUN_FILE, SCENE_FOLDER, file_hash
from bridge.library import library_files
from bridge.loading import find_source
from bridge.loop.agents.recorded import CONTROL_FILE, RecordedAgent
from bridge.scene import Rig
from bridge.scene.folder import read_scene
from generator.config import shipped_names
from generator.errors import InputError
from generator.settings import DRAFT_MODELS

_PATHS = ("source", "map", "weather", "rig", "model")
_NOT_REPLAYED = ("rig", "agent_config")


def lasting(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's settings in a form that means the same from any folder."""
    kept, names = dict(settings), {"preview", *DRAFT_MODELS, *shipped_names("models")}
    if not isinstance(kept["model"], str | Path):
        kept["model"] = kept["model"].config.name
    if isinstance(kept.get("rig"), Rig):
        kept["rig"] = [camera.name for camera in kept["rig"].cameras]
    for key in _PATHS:
        if isinstance(value := kept.get(key), str | Path) and not (key == "model" and str(value).lower() in names):
            path = Path(value).expanduser()
            if key == "source":
                path = find_source(value)
                kept[key] = path.stem if path in library_files().values() else str(path.absolute())
            elif path.exists() if key == "model" else path.is_file():
                kept[key] = str(path.absolute())
    return kept


class StoredRun:
    def __init__(self, folder: Path) -> None:
        self._file = folder / RUN_FILE
        try:
            run = json.loads(self._file.read_bytes())
            if run["command"] != "drive":
                raise InputError(f"is the result of `simreal {run['command']}`, which has no controls", folder)
            settings, self._score, self._inputs = dict(run["settings"]), dict(run["score"]), dict(run["inputs"])
            self._source = settings["source"]
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror}); --replay takes a stored run", self._file) from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("is not the record of a `simreal drive`", self._file) from error
        self.settings = {name: value for name, value in settings.items() if name not in _NOT_REPLAYED}
        self.agent = RecordedAgent(folder / SCENE_FOLDER / CONTROL_FILE)
        self.rig = read_scene(folder / SCENE_FOLDER).rig
        try:
            find_source(self._source)
        except InputError as error:
            raise InputError(f"its source is gone: {error}", self._file) from error

    def check_inputs(self, files: tuple[Path, ...]) -> None:
        """Refuses a source that has changed, in which the same controls would drive another run."""
        known = set(self._inputs.values())
        if changed := [file for file in files if file_hash(file) not in known]:
            raise InputError(f"is not as it was when {self._file.parent} was driven, so that cannot replay", changed[0])

    def agrees(self, score: dict[str, Any]) -> bool:
        """But for the ending, since a replay has no agent that could fail."""
        return score | {"ending": None} == self._score | {"ending": None}
