"""A stage that trains the assistant on questions and answers."""

from collections.abc import Mapping
from typing import Any, Protocol, cast

from torch import Tensor, nn

from generator.errors import InputError
from generator.training.data import ClipSource, Key
from generator.training.objective import CLIPS, PLAN, stage_key
from generator.training.processes import Processes
from generator.training.streams import Plan, Stream
from generator.training.trainable import Weights
from generator.understanding.assistant import Assistant, Example
from generator.understanding.config import TASKS, Task
from generator.understanding.recipe import AnswerStage, AssistantRecipe

_LEAST_FILL = 0.7
"""A shorter example starts a new pass, since padding costs as much as text."""


class ExampleSource(Protocol):
    def clips(self, key: Key, frames: int, views: int | None) -> list[Example]:
        """One, chosen by `key` alone. It is a `ClipSource` in all but what it gives."""
        ...


Sources = Mapping[str, Mapping[Task, ExampleSource]]
"""For each data set, the tasks that it has."""


class Tuned:
    """Freezes all of the assistant that a stage leaves alone."""

    def __init__(self, assistant: Assistant, trains: str) -> None:
        self._assistant, self.frozen_digest = assistant.requires_grad_(False), assistant.language.digest
        assistant.tokenizer.requires_grad_(True)
        for weight in assistant.language.lora_weights():
            weight.requires_grad_(trains in ("lora", "joint"))
        if assistant.knowledge:
            assistant.knowledge.requires_grad_(trains == "joint")

    def weights(self) -> Weights:
        return {name: weight for name, weight in self._assistant.named_parameters() if weight.requires_grad}


class Answering:
    """An `Objective`."""

    def __init__(
        self, recipe: AssistantRecipe, stage: AnswerStage, sources: Sources, assistant: Assistant, processes: Processes
    ) -> None:
        self._stage, self._assistant, self._share = stage, assistant, processes.share(stage.batch)
        self.model: nn.Module = _Loss(assistant, stage.trains == "alignment")
        self.blocks: list[nn.Module] = []
        self.streams: list[Stream] = []
        key, weights = stage_key(recipe, stage), []
        for rank, (name, weight) in enumerate(recipe.weights_of(stage).items()):
            shares = {task: stage.tasks[task] for task in TASKS if task in sources[name] and stage.tasks.get(task)}
            if not shares:
                raise InputError(f"has none of the tasks that stage {stage.name!r} asks", place=f"data.{name}")
            for task, share in shares.items():
                source = cast(ClipSource, sources[name][task])
                self.streams.append(Stream(name, source, (*key, CLIPS, rank, TASKS.index(task)), 1, None, 0, 1))
                weights.append(weight * share / sum(shares.values()))
        self.plan = Plan((*key, PLAN), stage.schedule.steps, [stage.batch], [1], weights)

    def share(self, step: int) -> slice:
        return slice(self._share.start, self._share.stop)

    def passes(self, step: int, items: list[Example]) -> list[tuple[float, Any]]:
        groups = [items] if self._stage.trains == "alignment" else self._by_length(items)
        return [(len(group) / self._stage.batch, group) for group in groups]

    def takes_muon(self, name: str) -> bool:
        return is_hidden_matrix(name)

    def preview(self) -> None:
        return None

    def _by_length(self, items: list[Example]) -> list[list[Example]]:
        lengths = {item: self._assistant.length(item) for item in items}
        groups: list[list[Example]] = []
        for item in sorted(items, key=lambda item: -lengths[item]):
            longest = lengths[groups[-1][0]] if groups else 0
            has_room = bool(groups) and longest * (len(groups[-1]) + 1) <= self._stage.tokens_at_once
            if has_room and lengths[item] >= _LEAST_FILL * longest:
                groups[-1].append(item)
            else:
                groups.append([item])
        return groups


def is_hidden_matrix(name: str) -> bool:
    return name.startswith("tokenizer.") and not name.endswith("slots")


class _Loss(nn.Module):
    def __init__(self, assistant: Assistant, aligns: bool) -> None:
        super().__init__()
        self.assistant, self._aligns = assistant, aligns

    def forward(self, examples: list[Example]) -> Tensor:
        return self.assistant.alignment_loss(examples) if self._aligns else self.assistant.read(examples)[0]
