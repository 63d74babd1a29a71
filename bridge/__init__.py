"""Scenario in, scene and conditions out. Importing this package loads neither torch nor carla."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bridge.batch.run import run_batch as run_batch
    from bridge.evaluation.adherence import evaluate_adherence as evaluate_adherence
    from bridge.evaluation.adherence import load_judge as load_judge
    from bridge.evaluation.consistency import evaluate_consistency as evaluate_consistency
    from bridge.evaluation.drift import evaluate_drift as evaluate_drift
    from bridge.evaluation.model import evaluate_model as evaluate_model
    from bridge.evaluation.presets import evaluate_presets as evaluate_presets
    from bridge.evaluation.videos import evaluate_videos as evaluate_videos
    from bridge.exports.report import view as view
    from bridge.jobs.check import check as check
    from bridge.jobs.convert import convert as convert
    from bridge.jobs.drive import drive as drive
    from bridge.jobs.record import attach as attach
    from bridge.jobs.record import record as record
    from bridge.jobs.render import render as render
    from bridge.loading import load as load
    from bridge.loop.control import AgentError as AgentError
    from bridge.projection import project as project
    from bridge.reconstruction.job import reconstruct as reconstruct
    from bridge.reconstruction.search import query as query
    from bridge.scene import Scene as Scene
    from bridge.sources.carla.connection import SimulatorError as SimulatorError
    from bridge.understanding.asking import ask as ask
    from bridge.understanding.evaluation import evaluate_answers as evaluate_answers
    from generator.errors import InputError as InputError

# Each name is imported when it is first used, so that `simreal --help` starts at once.
_HOMES = {
    "AgentError": "bridge.loop.control",
    "InputError": "generator.errors",
    "Scene": "bridge.scene",
    "SimulatorError": "bridge.sources.carla.connection",
    "ask": "bridge.understanding.asking",
    "attach": "bridge.jobs.record",
    "check": "bridge.jobs.check",
    "convert": "bridge.jobs.convert",
    "drive": "bridge.jobs.drive",
    "evaluate_adherence": "bridge.evaluation.adherence",
    "evaluate_answers": "bridge.understanding.evaluation",
    "evaluate_consistency": "bridge.evaluation.consistency",
    "evaluate_drift": "bridge.evaluation.drift",
    "evaluate_model": "bridge.evaluation.model",
    "evaluate_presets": "bridge.evaluation.presets",
    "evaluate_videos": "bridge.evaluation.videos",
    "load": "bridge.loading",
    "load_judge": "bridge.evaluation.adherence",
    "project": "bridge.projection",
    "query": "bridge.reconstruction.search",
    "reconstruct": "bridge.reconstruction.job",
    "record": "bridge.jobs.record",
    "render": "bridge.jobs.render",
    "run_batch": "bridge.batch.run",
    "view": "bridge.exports.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bridge' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
