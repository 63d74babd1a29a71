"""What the pages read of `run.json`, `score.json` and `batch.json`. Other keys are ignored."""

from typing import Any

import pydantic

from bridge.scene.rig import Pixels


class _Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class Prompt(_Part):
    frame: int
    text: str


class Run(_Part):
    """The defaults are those of a scene folder that stands alone."""

    command: str = "scene"
    model: str | None = None
    model_note: str | None = None
    seed: int | None = None
    size: tuple[Pixels, Pixels] | None = None
    device: str | None = None
    ego: str | None = None
    town: str | None = None
    agent: str | None = None
    agent_error: str | None = None
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    prompts: dict[str, list[Prompt]] | None = None
    repairs: list[str] = []
    notes: list[str] = []
    warnings: list[str] = []
    versions: dict[str, str] = {}


class Event(_Part):
    kind: str
    time_s: float
    name: str | None = None
    track: str | None = None
    side: str | None = None
    signal: str | None = None
    at_fault: bool | None = None
    ego_speed: float | None = None


class Nearest(_Part):
    seconds: float
    time_s: float
    name: str


class OffRoad(_Part):
    share: float


class Comfort(_Part):
    comfortable_share: float | None


class Score(_Part):
    driving_score: float
    route_completion: float
    collisions: list[Any]
    red_lights: list[Any] | None
    off_road: OffRoad | None
    least_time_to_collision: Nearest | None
    comfort: Comfort
    events: list[Event]
    ending: str | None = None


class Verdict(_Part):
    score: float | None = None
    flagged: bool = False
    recall: float | None = None
    precision: float | None = None


class Job(_Part):
    folder: str
    status: str
    source: str
    scene: str | None = None
    case: int | None = None
    parameters: dict[str, Any] | None = None
    weather: str | None = None
    rig: str | None = None
    seed: int | None = None
    kept_seed: int | None = None
    tried_seeds: list[Any] = []
    frames: int | None = None
    time_s: float | None = None
    remarks: int | None = None
    fault: str | None = None
    cause: str | None = None
    score: dict[str, float | None] | None = None
    adherence: Verdict | None = None

    @pydantic.field_validator("folder")
    @classmethod
    def _inside_the_batch(cls, name: str) -> str:
        if name in ("", ".", "..") or "/" in name or "\\" in name:
            raise ValueError("must be the name of a folder in the batch's own")
        return name

    @property
    def has_result(self) -> bool:
        """Any other job's folder is missing, or left from an earlier run."""
        return self.status == "done" or self.fault == "agent"


class Batch(_Part):
    command: str
    model: str | None = None
    simreal: str | None = None
    settings: dict[str, Any] = {}
    jobs: list[Job]
