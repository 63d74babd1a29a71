"""The settings of an assistant: a language model, and what turns Gaussians into its tokens. No torch."""

import importlib.util
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from generator.config import Config, read_config
from generator.errors import InputError

Task = Literal["rdp", "2dvg", "3dvg", "planning", "trajectory"]
"""Region description and perception, 2D and 3D visual grounding, and the ego's next move in words and in poses."""
TASKS: tuple[Task, ...] = get_args(Task)

ASSISTANT_FILE, WEIGHTS_FILE, GENERATOR_FOLDER = "assistant.yaml", "assistant.safetensors", "generator"
RECORDS_FOLDER = "records"
HEAD_WIDTH = 32


class Sampling(Config):
    """Which Gaussians the cross-attention gets to see."""

    top_k: int = Field(default=2048, ge=0, le=1 << 16)
    """Those that stand out most."""
    uniform: int = Field(default=2048, ge=1, le=1 << 16)
    """Evenly from the rest."""
    range_m: PositiveFloat = 60.0
    """Further ones are left out."""
    height_m: PositiveFloat = 6.0
    """So are those higher above the ego."""
    cell_m: float = Field(default=0.5, ge=0.05)
    """With `gaussians: points`, the points in each cube of this side become one Gaussian."""

    @property
    def count(self) -> int:
        return self.top_k + self.uniform


class AssistantConfig(Config):
    language_model: str = Field(min_length=1)
    """A name on the hub, or a folder."""
    note: str = ""
    """Shown with every answer."""
    tokens: int = Field(default=512, ge=1, le=8192)
    gaussians: Literal["points", "fitted"] = "points"
    """One for each cube of points, with no fit; or those of `simreal reconstruct`, as they are."""
    sampling: Sampling = Sampling()
    language_width: int = Field(default=0, ge=0, le=8192)
    """Of each Gaussian's decoded language feature. With 0, shape and colour alone are read."""
    width: int = Field(default=256, ge=HEAD_WIDTH, le=8192, multiple_of=HEAD_WIDTH)
    layers: int = Field(default=4, ge=1, le=64)
    """In which the tokens attend to the Gaussians."""
    lora_rank: PositiveInt = 16
    short_poses: bool = False
    """The model reads and writes a pose as x, y and yaw, in a third of the tokens that the paper's seven take."""
    knowledge: tuple[PositiveInt, PositiveInt] | None = None
    """The text and pooled widths of the generator that it was trained with. A joint stage sets this."""

    @model_validator(mode="after")
    def _language_is_fitted(self) -> Self:
        if self.language_width and self.gaussians != "fitted":
            raise ValueError("only fitted Gaussians have a language field, so language_width needs `gaussians: fitted`")
        return self


def read_assistant_config(folder: Path) -> AssistantConfig:
    """Of a finished run."""
    if not (folder / ASSISTANT_FILE).is_file():
        advice = f"`simreal train ask-draft -o {folder}` trains a small one on a CPU, and `ask` is the full recipe"
        raise InputError(f"holds no trained assistant, and none is shipped; {advice}", folder)
    return read_config(AssistantConfig, folder / ASSISTANT_FILE)


def require(library: str) -> None:
    if not importlib.util.find_spec(library):
        raise InputError(f"this needs {library}: pip install 'simreal[ask]'")
