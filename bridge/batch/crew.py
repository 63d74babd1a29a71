"""How many workers a batch gets, and which model they load."""

from dataclasses import dataclass

from bridge.batch.schedule import Pool
from bridge.batch.sources import absolute
from bridge.jobs.output import log
from generator.config import shipped_names
from generator.settings import DRAFT_MODELS, ModelConfig, choose_model, find_model, introduction

MAX_WORKERS = 1024


@dataclass(frozen=True)
class Crew:
    size: int
    gpu: bool
    """Whether each worker has a GPU to itself."""
    model: str | None
    """A name or an absolute path."""
    config: ModelConfig | None


def choose_crew(pool: Pool, model: str | None, jobs: int | None, one_simulator: bool) -> Crew:
    """`jobs` is the user's wish; `model` is None if nothing is rendered."""
    size, most, why = max(pool.cpus(), 1), MAX_WORKERS, ""
    config, gpus = None, 0
    if model is not None:
        gpus = pool.gpus()
        choice = choose_model(model, "cuda" if gpus else "cpu")
        config, model = find_model(choice.model), str(choice.model)
        if model.lower() not in (*DRAFT_MODELS, *shipped_names("models")):
            model = str(absolute(model))
        log.info(introduction(config, choice.reason))
        if gpus:
            size, most, why = gpus, gpus, "each GPU holds the model once"
        elif config.base is not None:
            # A copy of a full-size model for each core would not fit in memory.
            size = 1
    if one_simulator:
        size, most, why = 1, 1, "CARLA plays one scenario at a time"
    if jobs is not None and jobs > most:
        log.warning(f"--jobs {jobs} is cut to {most}: {why}")
    return Crew(min(jobs or size, most), gpus > 0, model, config)
