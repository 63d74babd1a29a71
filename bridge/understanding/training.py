"""Feeds an assistant's trainer with a recipe's questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from bridge.training.order import shuffled
from bridge.understanding.building import built_records
from bridge.understanding.previews import DescribedPreviews, Previews
from bridge.understanding.records import Pair, read_pairs
from generator.settings import find_model
from generator.training.data import Key
from generator.understanding.answering import Sources
from generator.understanding.assistant import Example
from generator.understanding.config import RECORDS_FOLDER, TASKS, AssistantConfig
from generator.understanding.recipe import (
    AssistantRecipe,
    JointStage,
    PreviewQuestions,
    Questions,
    StoredQuestions,
    read_assistant_recipe,
)
from generator.understanding.run import train
from generator.understanding.tables import WIDTH, read_table, sampled


def train_assistant(
    config: str | Path, out: str | Path, *, changes: Sequence[str] = (), overwrite: bool = False, progress: bool = False
) -> None:
    """Trains the recipe of that name or file in the folder `out`, or resumes the run there. `changes` are `--set`'s."""
    recipe, folder = read_assistant_recipe(config, changes), Path(out).expanduser()
    clips, last = {}, recipe.stages[-1]
    if isinstance(last, JointStage):
        size = find_model(last.generator).size
        for name, data in recipe.data.items():
            if isinstance(data, PreviewQuestions):
                clips[name] = DescribedPreviews(Previews(data), recipe.assistant, size)
    train(recipe, partial(_sources, recipe, folder / RECORDS_FOLDER, progress), clips, folder, overwrite, progress)


def open_pairs(data: Questions, config: AssistantConfig, folder: Path, progress: bool) -> list[Pair]:
    """Records that have to be built go into `folder`."""
    return read_pairs(data.path if isinstance(data, StoredQuestions) else built_records(data, config, folder, progress))


def example_of(pair: Pair, config: AssistantConfig) -> Example:
    tables = [read_table(file, config.language_width) for file in pair.files]
    return Example(
        sampled(tables or [torch.empty(0, WIDTH + config.language_width)], config.sampling), pair.question, pair.answer
    )


@dataclass(frozen=True)
class _Examples:
    """An `ExampleSource` that goes through its pairs in ever new orders."""

    pairs: list[Pair]
    config: AssistantConfig

    def clips(self, key: Key, frames: int, views: int | None) -> list[Example]:
        return [example_of(self.pairs[shuffled(key, len(self.pairs))], self.config)]


def _sources(recipe: AssistantRecipe, folder: Path, progress: bool) -> Sources:
    stages, sources = [stage for stage in recipe.stages if not isinstance(stage, JointStage)], {}
    for name in dict.fromkeys(name for stage in stages for name in recipe.weights_of(stage)):
        pairs = open_pairs(recipe.data[name], recipe.assistant, folder, progress)
        by_task = {task: [pair for pair in pairs if pair.task == task] for task in TASKS}
        sources[name] = {task: _Examples(own, recipe.assistant) for task, own in by_task.items() if own}
    return sources
