"""A training recipe: the YAML file that `simreal train` takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from generator.config import find_config, validate
from generator.draft.config import PartsConfig
from generator.errors import InputError
from generator.settings import ModelConfig
from generator.training.datasets import DataSet
from generator.training.reading import CHECKPOINT_STARTS, recipe_data
from generator.training.run_settings import RunSettings
from generator.training.stage_config import AutoencoderStage, DenoiserStage, StageConfig


class Recipe(RunSettings):
    model: ModelConfig
    """The model to start from. The run's `model.yaml` says the same, but names the trained weights."""
    start: Literal["checkpoint", "layout_only", "sd3", "scratch"]
    """The denoiser's first weights: `model.checkpoint`, the `transformer/` of `model.base`, or random ones.

    With `layout_only`, the checkpoint lacks the model's points and depth, whose weights start at zero."""
    parts: PartsConfig | None = None
    """Sizes of a new draft autoencoder and text encoder, in place of the model's own."""
    data: dict[str, DataSet] = Field(min_length=1)
    stages: tuple[StageConfig, ...] = Field(min_length=1)
    """Each goes on from the weights of the one before."""
    gradient_checkpointing: bool = False
    offload_text: bool = False
    """SD3's text encoders rest in main memory between steps."""
    cache: Path | None = None
    """A folder for the outputs of SD3's VAE and text encoders."""
    compile: bool = False
    """Use torch.compile, which needs a C++ compiler."""

    @property
    def reads_checkpoint(self) -> bool:
        return self.start in CHECKPOINT_STARTS

    def weights_of(self, stage: StageConfig) -> dict[str, float]:
        """The data sets that a stage mixes."""
        return stage.mix({name: data.weight for name, data in self.data.items()})

    def settings_of(self, number: int) -> dict[str, Any]:
        stages = self.stages[: number + 1]
        include: dict[str, Any] = {
            "model": {"size", "denoiser", "checkpoint", "base", "draft_parts"},
            "data": {name for stage in stages for name in self.weights_of(stage)},
            "stages": set(range(len(stages))),
        } | dict.fromkeys(("start", "parts", "seed"), True)
        settings = self.model_dump(mode="json", include=include, exclude_defaults=True)
        if self.model.sampling.empty_layout:
            settings["model"]["empty_layout"] = self.model.sampling.empty_layout
        del settings["stages"][-1]["schedule"]["steps"]
        for stage in settings["stages"]:
            for shape in stage.get("batches", ()):
                shape.pop("clips_at_once", None)
        return settings

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        self.check_names(self.data)
        return self

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        for stage in self.stages:
            if isinstance(stage, DenoiserStage) and stage.size:
                if fault := self.model.denoiser.size_fault(*stage.size):
                    raise ValueError(f"stage {stage.name!r}: size: {fault}")
                if any(side > most for side, most in zip(stage.size, self.model.size, strict=True)):
                    raise ValueError(f"stage {stage.name!r}: size is larger than model.size")
        return self

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        denoiser, trains = self.model.denoiser, [stage.trains for stage in self.stages]
        if self.start == "sd3" and self.model.base is None:
            raise ValueError("`start: sd3` needs model.base")
        if self.cache and self.model.base is None:
            raise ValueError("cache is for SD3's encoders; the draft model's are quicker than a disk")
        blends = denoiser.adapter.points and denoiser.adapter.points.blend
        if blends and (self.model.base or not self.reads_checkpoint or "autoencoder" in trains):
            raise ValueError("adapter.points.blend needs a trained draft model to start from, whose encoder stays")
        if self.parts:
            if trains[0] != "autoencoder":
                raise ValueError("with new parts, the first stage must train the autoencoder")
            if denoiser.layout_only().latent_channels != self.parts.autoencoder.latent_channels:
                raise ValueError("model.denoiser and parts.autoencoder must have the same latent_channels")
            if not denoiser.text_width == denoiser.pooled_width == self.parts.text.width:
                raise ValueError("model.denoiser's text_width and pooled_width must equal parts.text.width")
        for number, stage in enumerate(self.stages):
            if not isinstance(stage, AutoencoderStage):
                continue
            if self.model.base is not None:
                raise ValueError(f"stage {stage.name!r}: only the draft autoencoder can be trained, not SD3's")
            if stage.crop > min(self.model.size):
                raise ValueError(f"stage {stage.name!r}: crop is larger than model.size")
            followed = any(isinstance(later, DenoiserStage) for later in self.stages[number:])
            if stage.trains == "autoencoder" and not followed:
                raise ValueError(f"stage {stage.name!r} changes the latents, so a later one must train the denoiser")
        return self


def read_recipe(name_or_path: str | Path, changes: Sequence[str] = ()) -> Recipe:
    """A recipe in `sim_configs/training/` or the user's file, with `changes` as for `--set`."""
    path = find_config("training", name_or_path)
    data = recipe_data(path, changes)
    try:
        return with_the_models_noise(validate(Recipe, data, path))
    except InputError as error:
        raise InputError(error.cause, path, as_written(str(error.place), data)) from None


def with_the_models_noise(recipe: Recipe) -> Recipe:
    """A stage that does not say otherwise is trained on the noise levels that the model is sampled with."""
    sampling, stages = recipe.model.sampling, list(recipe.stages)
    implied = {"shift": sampling.shift, "level_per_frame": sampling.sampler == "queue"}
    for number, stage in enumerate(stages):
        if isinstance(stage, DenoiserStage):
            changes = {key: value for key, value in implied.items() if value and key not in stage.step.model_fields_set}
            stages[number] = stage.model_copy(update={"step": stage.step.model_copy(update=changes)})
    return recipe.model_copy(update={"stages": tuple(stages)})


def as_written(place: str, data: dict[str, Any]) -> str:
    """A key as `--set` takes it: without the kind that pydantic puts after a data set or stage, and that by name."""
    parts = place.split(".")
    if parts[0] in ("data", "stages"):
        del parts[2:3]
    if parts[0] == "stages" and parts[1:] and isinstance(stage := data["stages"][int(parts[1])], dict):
        parts[1] = str(stage.get("name", parts[1]))
    return ".".join(parts)
