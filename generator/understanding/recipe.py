"""The recipe of an assistant: a YAML file that `simreal train` takes. No torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from generator.config import Config, find_config, read_yaml, shipped_names, validate
from generator.errors import InputError
from generator.training.reading import recipe_data
from generator.training.recipe import as_written
from generator.training.run_settings import RunSettings
from generator.training.stage_config import Stage
from generator.training.step_config import Probability
from generator.understanding.config import TASKS, AssistantConfig, Task

KIND = "understanding"
_MOST_EXTENSIONS = 32


class _Data(Config):
    weight: PositiveFloat = 1.0


class PreviewQuestions(_Data):
    """About randomised scenes, as their shaded previews show them."""

    kind: Literal["previews"]
    scenes: PositiveInt
    first_seed: NonNegativeInt = 0
    rig: str = "nuscenes"
    lidar_share: Probability = 0.5
    """How often the points are those of a LiDAR with 32 beams, rather than one for each pixel."""


class SceneQuestions(_Data):
    """About each labelled scene of a data set with LiDAR, or of a tree of outputs with depth or Gaussians."""

    kind: Literal["scenes"]
    path: Path
    split: str | None = None
    every_s: PositiveFloat = 2.0


class StoredQuestions(_Data):
    """The paper's records: a JSON or JSONL file, or a folder of them."""

    kind: Literal["records"]
    path: Path


Questions = Annotated[PreviewQuestions | SceneQuestions | StoredQuestions, Field(discriminator="kind")]


class AnswerStage(Stage):
    trains: Literal["alignment", "tokenizer", "lora"]
    """The first two train the tokenizer alone: against the word embeddings, or through the frozen language model."""
    batch: PositiveInt
    tasks: dict[Task, NonNegativeFloat] = dict.fromkeys(TASKS, 1.0)
    """How often each is asked, of those that a data set has."""
    tokens_at_once: PositiveInt = 4096
    """The most in one pass through the language model. Gradients add up over the passes."""


class JointStage(Stage):
    trains: Literal["joint"]
    generator: str
    """A model that takes points, as `--model` names it."""
    generator_trains: Literal["everything", "lora"] = "everything"
    batch: PositiveInt
    frames: int = Field(1, ge=1, le=64)


class AssistantRecipe(RunSettings):
    assistant: AssistantConfig
    data: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], Questions] = Field(min_length=1)
    stages: tuple[Annotated[AnswerStage | JointStage, Field(discriminator="trains")], ...] = Field(min_length=1)
    parallel: Literal["ddp"] = "ddp"

    def weights_of(self, stage: Stage) -> dict[str, float]:
        return stage.mix({name: data.weight for name, data in self.data.items()})

    def settings_of(self, number: int) -> dict[str, Any]:
        used = {name for stage in self.stages[: number + 1] for name in self.weights_of(stage)}
        include: dict[str, Any] = {"assistant": True, "seed": True, "data": used, "stages": set(range(number + 1))}
        unimportant: dict[str, Any] = {"assistant": {"note"}, "stages": {"__all__": {"tokens_at_once"}}}
        settings = self.model_dump(mode="json", include=include, exclude=unimportant, exclude_defaults=True)
        del settings["stages"][-1]["schedule"]["steps"]
        return settings

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.check_names(self.data)
        if self.assistant.knowledge:
            raise ValueError("assistant.knowledge is set by a joint stage, not by the recipe")
        for stage in self.stages:
            kinds = {self.data[name].kind for name in self.weights_of(stage)}
            if isinstance(stage, JointStage) and stage is not self.stages[-1]:
                raise ValueError(f"stage {stage.name!r}: only the last stage can be joint")
            if isinstance(stage, JointStage) and kinds != {"previews"}:
                raise ValueError(f"stage {stage.name!r} needs true shifted views, so its data must be previews")
        return self


def is_assistant_recipe(name_or_path: str | Path) -> bool:
    """Whether it has an `assistant` or extends a recipe that has. Its faults are left for its reader to report."""
    name, folder = str(name_or_path), Path()
    for _ in range(_MOST_EXTENSIONS):
        if name.lower() in shipped_names(KIND):
            return True
        path = folder / Path(name).expanduser()
        if name.lower() in shipped_names("training") or not path.is_file():
            break
        if not isinstance(data := read_yaml(path), dict):
            break
        if "assistant" in data:
            return True
        name, folder = str(data.get("extends") or ""), path.parent
    return False


def read_assistant_recipe(name_or_path: str | Path, changes: Sequence[str] = ()) -> AssistantRecipe:
    """A recipe in `sim_configs/understanding/` or the user's file, with `changes` as for `--set`."""
    path = find_config(KIND, name_or_path)
    data = recipe_data(path, changes, KIND)
    try:
        recipe = validate(AssistantRecipe, data, path)
    except InputError as error:
        raise InputError(error.cause, path, as_written(str(error.place), data)) from None
    assistant = recipe.assistant.model_copy(update={"language_model": _located(recipe.assistant.language_model, path)})
    stages = tuple(
        stage.model_copy(update={"generator": _located(stage.generator, path)})
        if isinstance(stage, JointStage)
        else stage
        for stage in recipe.stages
    )
    return recipe.model_copy(update={"assistant": assistant, "stages": stages})


def _located(name: str, recipe: Path) -> str:
    """The whole path of what lies beside the recipe or in the current folder. Anything else is a name."""
    places = (folder / Path(name).expanduser() for folder in (recipe.parent, Path()))
    found = (place for place in places if place.is_file() or any(place.glob("*.safetensors")))
    return str(next((place.resolve() for place in found), name))
