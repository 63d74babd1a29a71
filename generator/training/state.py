"""A stage's checkpoint: one safetensors file with the weights that it trains, and all else that resuming needs.

Tensors are stored whole and by name, so any number of processes can resume it. No random state is stored, since all
random numbers follow from the seed and the step's number.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from generator.checkpoints import write_weights
from generator.errors import InputError
from generator.training.processes import placed_like, whole
from generator.training.run_settings import RunSettings
from generator.training.trainable import Weights
from generator.training.update import Update

_START_AGAIN = "choose another folder, or pass --overwrite to start again"


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    """Of each step made."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Pictures that were skipped, each with the cause."""


class Checkpoint:
    """Of the recipe's stage with that number."""

    def __init__(self, recipe: RunSettings, number: int, folder: Path) -> None:
        self._stage, self._settings = recipe.stages[number], recipe.settings_of(number)
        self.path = folder / f"{self._stage.name}.state.safetensors"

    def history(self) -> History:
        """Empty if there is no file yet. Refuses one that this recipe would not have made."""
        if not self.path.exists():
            return History()
        with self._opened() as (file, notes):
            if (key := _first_difference(json.loads(notes["settings"]), self._settings)) is not None:
                raise InputError(f"was made by another recipe ({key} differs); {_START_AGAIN}", self.path)
            history = History(file.get_tensor("losses").tolist(), json.loads(notes.get("unreadable", "{}")))
        if len(history.losses) > self._stage.schedule.steps:
            cause = f"has made {len(history.losses)} steps, more than the recipe's {self._stage.schedule.steps}"
            raise InputError(f"{cause}; {_START_AGAIN}", self.path)
        return history

    @torch.no_grad()
    def load_weights(self, weights: Weights, frozen_digest: str) -> None:
        with self._opened() as (file, notes):
            if notes.get("frozen", frozen_digest) != frozen_digest:
                raise InputError(f"was trained from other weights than there are now; {_START_AGAIN}", self.path)
            for name, weight in weights.items():
                weight.copy_(file.get_tensor(f"model.{name}"))

    def load_update(self, weights: Weights, update: Update) -> None:
        with self._opened() as (file, notes):
            for key in file.keys():  # noqa: SIM118
                if key.startswith("optimizer."):
                    name, _, part = key.removeprefix("optimizer.").rpartition(".")
                    update.state_of(weights[name])[part] = placed_like(file.get_tensor(key), weights[name])
            if scaler := json.loads(notes.get("scaler", "{}")):
                update.scaler.load_state_dict(scaler)

    def save(self, weights: Weights, frozen_digest: str, update: Update, history: History, writes: bool) -> None:
        """Every process calls this, and the one that `writes` gathers the shards in its main memory."""
        tensors: dict[str, Tensor] = {"losses": torch.tensor(history.losses)}
        for name, weight in weights.items():
            state = {f"optimizer.{name}.{part}": value for part, value in update.state_of(weight).items()}
            for key, value in {f"model.{name}": weight.detach(), **state}.items():
                value = whole(value)
                if writes:
                    tensors[key] = value.cpu()
        if writes:
            notes = {"settings": self._settings, "unreadable": history.unreadable, "scaler": update.scaler.state_dict()}
            metadata = {key: json.dumps(note) for key, note in notes.items()} | {"frozen": frozen_digest}
            write_weights(self.path, tensors, metadata, durable=True)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, dict[str, str]]]:
        try:
            with safe_open(self.path, "pt") as file:
                if "settings" not in (notes := file.metadata() or {}):
                    raise InputError("is not the checkpoint of a training stage", self.path)
                yield file, notes
        except SafetensorError as error:
            raise InputError(f"is damaged ({error}); delete it to train this stage again", self.path) from error


def _first_difference(old: Any, new: Any, key: str = "") -> str | None:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None if old == new else key.lstrip(".")
    if key.endswith(".data") and list(old) != list(new):
        return key.lstrip(".")
    found = (_first_difference(old.get(part), new.get(part), f"{key}.{part}") for part in old | new)
    return next((place for place in found if place is not None), None)
