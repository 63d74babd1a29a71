"""A model's YAML file: its architecture, where its weights are and how to sample it. Reading one loads no torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self, TypeVar

from pydantic import Discriminator, Field, PositiveFloat, PositiveInt, Tag, model_validator

from generator.config import Config, find_config, overlay, read_yaml, shipped_names, validate
from generator.errors import InputError
from generator.model.config import DenoiserConfig
from generator.sampling.config import FastConfig, SamplingConfig

MODEL_FILE = "model.yaml"
WEIGHTS_FOLDER = Path(__file__).parent / "weights"
DRAFT_FOLDER = WEIGHTS_FOLDER / "draft"
DRAFT_MODELS = ("draft", "draft-shift")
"""Their weights are in the package, each in the folder of its name."""
_PATH_KEYS = ("checkpoint", "base", "draft_parts")
_Named = TypeVar("_Named", bound=StrEnum)


class Preset(StrEnum):
    EXACT = "exact"
    """The model's own sampling, to rounding."""
    FAST = "fast"
    """With the model's `fast` keys laid over its `sampling`."""


class Acceleration(StrEnum):
    COMPILE = "compile"
    GRAPHS = "graphs"
    FP8 = "fp8"


def _member(kind: type[_Named], name: object, place: str) -> _Named:
    try:
        return kind(str(name).lower())
    except ValueError:
        raise InputError(f"{name!r} is not one of {', '.join(kind)}", place=place) from None


def read_preset(name: str) -> Preset:
    return _member(Preset, name, "preset")


def read_accelerations(names: Iterable[str]) -> tuple[Acceleration, ...]:
    """Each once and in a fixed order. A single name needs no list."""
    chosen = {_member(Acceleration, name, "accelerate") for name in ([names] if isinstance(names, str) else names)}
    return tuple(name for name in Acceleration if name in chosen)


class HubRepo(Config):
    """A repository on the Hugging Face hub."""

    repo: str
    revision: str | None = None


class HubFile(HubRepo):
    file: str


_HUB_OR_PATH = Discriminator(lambda value: "hub" if isinstance(value, dict | HubRepo) else "path")
_Local = Annotated[Path, Tag("path")]


class TrainedCamera(Config):
    yaw_deg: float
    """Left is positive."""
    fov_deg: PositiveFloat
    """Horizontal."""
    height_m: float
    aspect: PositiveFloat
    """The camera's own width over its height."""
    pitch_deg: float = 0.0
    """Up is positive."""


class TrainedOn(Config):
    """What the weights have seen, for warnings. Nothing is said about a field that is left empty."""

    fps: tuple[PositiveFloat, ...] = ()
    sizes: tuple[tuple[PositiveInt, PositiveInt], ...] = ()
    """Width and height."""
    rigs: dict[str, Annotated[tuple[TrainedCamera, ...], Field(min_length=1)]] = Field(default_factory=dict)


class ModelConfig(Config):
    """Paths in a file are relative to that file; `read_model` makes them absolute."""

    name: str
    note: str = ""
    """One line that users should see, such as the licence."""
    denoiser: DenoiserConfig
    checkpoint: Annotated[Annotated[HubFile, Tag("hub")] | _Local, _HUB_OR_PATH]
    base: Annotated[Annotated[HubRepo, Tag("hub")] | _Local, _HUB_OR_PATH] | None = None
    """An SD3 folder in diffusers' layout, for its VAE, text encoders and schedule."""
    draft_parts: Path | None = None
    """The draft model's autoencoder and text encoder, in place of `base`."""
    size: tuple[PositiveInt, PositiveInt]
    """Width and height at which to render."""
    fixed_size: bool = False
    """Conditions of another size are resized to `size`, and the video back, instead of being denoised as they are."""
    resident_text: bool = False
    """SD3's text encoders stay on the GPU, which takes 13 GB, so that a new prompt does not hold up a closed loop."""
    trained: TrainedOn = TrainedOn()
    sampling: SamplingConfig = SamplingConfig()
    fast: FastConfig = FastConfig()

    def with_preset(self, preset: Preset) -> Self:
        """With the sampling that is in force under `preset`."""
        if preset == Preset.EXACT:
            return self
        try:
            return self.model_copy(update={"sampling": validate(SamplingConfig, self.sampling.fast(self.fast), None)})
        except InputError as error:
            raise InputError(error.cause, f"model {self.name!r}", "fast") from None

    @property
    def caption(self) -> str:
        """What a video says of the model that made it."""
        return ": ".join(filter(None, [self.name, self.note]))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.base is None) == (self.draft_parts is None):
            raise ValueError("give exactly one of base and draft_parts")
        if fault := self.denoiser.size_fault(*self.size):
            raise ValueError(f"size: {fault}")
        return self


@dataclass(frozen=True)
class Choice:
    """A model's name or path, and why it was picked if the user left that to `auto`."""

    model: str | Path
    reason: str | None = None


def choose_model(name_or_path: str | Path, device_type: str | None = None) -> Choice:
    """Settles `auto`. Only for that, and only with no `device_type` such as "cpu", is torch imported."""
    if str(name_or_path).lower() != "auto":
        return Choice(name_or_path)
    if (device_type or default_device()) == "cuda":
        return Choice("unimlvg", "a CUDA GPU is available")
    return Choice("draft", "no CUDA GPU is in use")


def introduction(config: ModelConfig, reason: str | None) -> str:
    """The line that tells the user which model runs, why, and what to know about it."""
    return ": ".join(filter(None, [f"Model {config.name}" + (f" ({reason})" if reason else ""), config.note]))


def default_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def find_model(name_or_path: str | Path) -> ModelConfig:
    """The settings of a shipped model, of a YAML file, or of a folder that holds `model.yaml`."""
    return read_model(_model_file(choose_model(name_or_path).model, Path()))


def read_model(path: Path, extended_by: tuple[Path, ...] = ()) -> ModelConfig:
    """The settings in a file, laid over those of the model that its `extends` key names."""
    if path.resolve() in extended_by:
        raise InputError("the files extend each other in a circle", path, "extends")
    data = read_yaml(path)
    if isinstance(data, dict):
        folder = path.absolute().parent
        # The name is never inherited: other weights must not be reported under a released model's name.
        data.setdefault("name", folder.name if path.name == MODEL_FILE else path.stem)
        data |= {key: folder / Path(data[key]).expanduser() for key in _PATH_KEYS if isinstance(data.get(key), str)}
        if "extends" in data:
            try:
                parent = _model_file(str(data.pop("extends")), folder)
            except InputError as error:
                raise InputError(str(error), path, "extends") from None
            data = overlay(read_model(parent, (*extended_by, path.resolve())).model_dump(), data)
    return validate(ModelConfig, data, path)


def _model_file(name_or_path: str | Path, folder: Path) -> Path:
    name, shipped = str(name_or_path).lower(), shipped_names("models")
    if name in shipped:
        return find_config("models", name)
    path = WEIGHTS_FOLDER / name if name in DRAFT_MODELS else folder / Path(name_or_path).expanduser()
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise InputError(f"holds no {MODEL_FILE}, so it is not a model", path)
        return path / MODEL_FILE
    if not path.is_file():
        names = ", ".join(["auto", *DRAFT_MODELS, *shipped])
        raise InputError(f"{str(name_or_path)!r} is neither a file, a folder nor a model's name ({names})")
    if path.suffix in (".pth", ".safetensors"):
        raise InputError("is a checkpoint; name it as `checkpoint` in a model YAML file, and give that file", path)
    return path
