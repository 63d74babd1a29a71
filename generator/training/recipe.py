"""A training recipe: the YAML file that `simreal train` takes."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from generator.config import Config, find_config, overlay, read_yaml, validate
from generator.draft.config import PartsConfig
from generator.errors import InputError
from generator.settings import ModelConfig, find_model
from generator.training.datasets import DataSet
from generator.training.stage_config import AutoencoderStage, DenoiserStage, StageConfig

DENOISER_FILE, PARTS_FILE = "denoiser.safetensors", "parts.safetensors"


class Recipe(Config):
    model: ModelConfig
    """The model to start from. The run's `model.yaml` says the same, but names the trained weights."""
    start: Literal["checkpoint", "sd3", "scratch"]
    """The denoiser's first weights: `model.checkpoint`, the `transformer/` of `model.base`, or random ones."""
    parts: PartsConfig | None = None
    """Sizes of a new draft autoencoder and text encoder, in place of the model's own."""
    data: dict[str, DataSet] = Field(min_length=1)
    stages: tuple[StageConfig, ...] = Field(min_length=1)
    """Each goes on from the weights of the one before."""
    seed: int = Field(0, ge=0, lt=2**63)
    precision: Literal["float32", "bfloat16"] = "float32"
    compile: bool = False
    """Use torch.compile, which needs a C++ compiler."""
    save_every: PositiveInt = 200

    def weights_of(self, stage: StageConfig) -> dict[str, float]:
        """The data sets that a stage mixes."""
        return {
            name: weight or self.data[name].weight for name, weight in (stage.data or dict.fromkeys(self.data)).items()
        }

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        names = [stage.name for stage in self.stages]
        for stage in self.stages:
            if names.count(stage.name) > 1:
                raise ValueError(f"two stages are named {stage.name!r}")
            if unknown := [name for name in stage.data or () if name not in self.data]:
                raise ValueError(f"stage {stage.name!r} uses {unknown[0]!r}, but data has only {', '.join(self.data)}")
        return self

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        denoiser, trains = self.model.denoiser, [stage.trains for stage in self.stages]
        if self.start == "sd3" and self.model.base is None:
            raise ValueError("`start: sd3` needs model.base")
        if self.parts:
            if trains[0] != "autoencoder":
                raise ValueError("with new parts, the first stage must train the autoencoder")
            if denoiser.latent_channels != self.parts.autoencoder.latent_channels:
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


def read_recipe(name_or_path: str | Path) -> Recipe:
    """A recipe in `sim_configs/training/`, or the user's file."""
    path = find_config("training", name_or_path)
    data = read_yaml(path)
    if isinstance(data, dict) and isinstance(data.get("model"), dict):
        _anchor_paths(data, path.absolute().parent)
        _complete_model(data, path)
    return validate(Recipe, data, path)


def _anchor_paths(data: dict[str, Any], folder: Path) -> None:
    model, sets = data["model"], data.get("data")
    places = [(model, key) for key in ("checkpoint", "base", "draft_parts")]
    places += [(config, "path") for config in sets.values()] if isinstance(sets, dict) else []
    for config, key in places:
        if isinstance(config, dict) and isinstance(config.get(key), str):
            config[key] = folder / Path(config[key]).expanduser()
    if "extends" in model and model["extends"] != "draft" and (folder / str(model["extends"])).exists():
        model["extends"] = folder / str(model["extends"])


def _complete_model(data: dict[str, Any], path: Path) -> None:
    """Lays `model` over the one that it extends, and names the files of whatever starts without one."""
    model = {"name": path.stem} | data["model"]
    if "extends" in model:
        try:
            model = overlay(find_model(str(model.pop("extends"))).model_dump(), model)
        except InputError as error:
            raise InputError(str(error), path, "model.extends") from None
    if data.setdefault("start", "checkpoint" if "checkpoint" in model else "scratch") != "checkpoint":
        model["checkpoint"] = DENOISER_FILE
    if data.get("parts"):
        model["draft_parts"] = PARTS_FILE
    data["model"] = model
