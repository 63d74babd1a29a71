"""The last stage: the assistant and the generator together, with the one's description as the other's text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from generator.errors import InputError
from generator.settings import find_model
from generator.training.data import Clip, ClipSource
from generator.training.denoising import Denoising
from generator.training.folder import export
from generator.training.networks import Networks
from generator.training.processes import Processes
from generator.training.recipe import Recipe, with_the_models_noise
from generator.training.stage_config import BatchShape, DenoiserStage
from generator.training.trainable import Trainable, Weights
from generator.understanding.answering import Tuned, is_hidden_matrix
from generator.understanding.assistant import Assistant, Example
from generator.understanding.recipe import AssistantRecipe, JointStage

_GENERATOR = "generator."


@dataclass(frozen=True, eq=False)
class DescribedClip(Clip):
    examples: tuple[Example, ...] = ()
    """About its scene. The first one's answer is every prompt of the clip."""


def generator_recipe(recipe: AssistantRecipe, stage: JointStage) -> Recipe:
    """The stage as the generator's own trainer would have it."""
    model = find_model(stage.generator)
    if not model.denoiser.takes_points:
        raise InputError(f"{model.name} takes no points; try draft-shift", place=f"stages.{stage.name}.generator")
    previews = {"kind": "previews", "rigs": {"nuscenes": 1}, "pool_batches": 0}
    data = {name: previews | {"weight": weight} for name, weight in recipe.weights_of(stage).items()}
    shape = BatchShape(clips=stage.batch, frames=stage.frames, clips_at_once=1)
    own = DenoiserStage(name=stage.name, schedule=stage.schedule, trains=stage.generator_trains, batches=(shape,))
    settings = {"model": model, "start": "checkpoint", "data": data, "stages": [own], "seed": recipe.seed}
    return with_the_models_noise(Recipe.model_validate(settings))


class Joint(Denoising):
    """An `Objective`, and the weights that it trains. Its loss is the answers' plus the denoiser's."""

    def __init__(
        self,
        recipe: Recipe,
        sources: Mapping[str, ClipSource],
        assistant: Assistant,
        networks: Networks,
        processes: Processes,
    ) -> None:
        (stage,) = recipe.stages
        assert isinstance(stage, DenoiserStage)
        self._generator, self._tuned = Trainable(recipe, stage, networks), Tuned(assistant, "joint")
        self.frozen_digest = self._tuned.frozen_digest + self._generator.frozen_digest
        super().__init__(recipe, stage, sources, networks, processes)
        self.model = _Loss(assistant, self.model)

    def weights(self) -> Weights:
        return self._tuned.weights() | {_GENERATOR + name: x for name, x in self._generator.weights().items()}

    def export(self, folder: Path) -> None:
        """The generator, as a folder that works as `--model`."""
        self._generator.merge()
        folder.mkdir(exist_ok=True)
        export(self._recipe, self._networks, folder)

    def takes_muon(self, name: str) -> bool:
        return super().takes_muon(name) if name.startswith(_GENERATOR) else is_hidden_matrix(name)

    def preview(self) -> Any:
        return None


class _Loss(nn.Module):
    def __init__(self, assistant: Assistant, denoising: nn.Module) -> None:
        super().__init__()
        self.assistant, self.denoising = assistant, denoising

    def forward(self, given: Any) -> Tensor:
        (clip,), assistant = given.clips, self.assistant
        assert assistant.knowledge
        loss, states = assistant.read(clip.examples)
        return loss + self.denoising(replace(given, text=assistant.knowledge(given.text, states[0])))
