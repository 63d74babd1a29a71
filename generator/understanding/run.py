"""A whole training run of an assistant: from a recipe to a folder that `simreal ask` takes."""

import gc
import logging
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch

from generator.checkpoints import write_weights
from generator.errors import InputError
from generator.training.data import ClipSource
from generator.training.folder import CHECKPOINTS, check_folder, claimed, write_yaml
from generator.training.loop import StageRun
from generator.training.networks import Start
from generator.training.objective import Objective
from generator.training.processes import Processes
from generator.training.stage_config import Stage
from generator.training.state import Checkpoint
from generator.training.trainable import Trained
from generator.understanding.answering import Answering, Sources, Tuned
from generator.understanding.assistant import Assistant, base_mark
from generator.understanding.config import (
    ASSISTANT_FILE,
    GENERATOR_FOLDER,
    RECORDS_FOLDER,
    WEIGHTS_FILE,
    AssistantConfig,
)
from generator.understanding.joint import Joint, generator_recipe
from generator.understanding.recipe import AnswerStage, AssistantRecipe, JointStage, PreviewQuestions

_log = logging.getLogger("simreal")


def train(
    recipe: AssistantRecipe,
    open_sources: Callable[[], Sources],
    clips: Mapping[str, ClipSource],
    folder: Path,
    overwrite: bool = False,
    progress: bool = True,
) -> None:
    """Starts a run in `folder`, or resumes the one there; `overwrite` starts that again.

    `open_sources` may build records in the folder: the first process calls it before the others do. `clips` gives
    `DescribedClip`s for each data set of a joint stage.
    """
    processes, last = Processes(recipe), recipe.stages[-1]
    _check(recipe, folder, processes)
    check_folder(folder)
    checkpoints = [Checkpoint(recipe, number, folder / CHECKPOINTS) for number in range(len(recipe.stages))]
    for checkpoint in () if overwrite else checkpoints:
        checkpoint.history()
    # Checked and loaded before the folder is touched, so that a bad recipe or bad weights do not cost an earlier run.
    config, drawing = recipe.assistant, generator_recipe(recipe, last) if isinstance(last, JointStage) else None
    if drawing:
        denoiser, networks = drawing.model.denoiser, Start(drawing, processes.device).networks()
        config = config.model_copy(update={"knowledge": (denoiser.text_width, denoiser.pooled_width)})
    assistant = _new_assistant(config, recipe.seed, processes.device)
    processes.wait()
    owned = ASSISTANT_FILE, WEIGHTS_FILE, GENERATOR_FOLDER, RECORDS_FOLDER
    with claimed(folder, recipe, overwrite, owned) if processes.is_first else nullcontext():
        first = open_sources() if processes.is_first else None
        processes.wait()
        sources = first or open_sources()
        # All are made now, so that a late stage does not fail days into the run.
        objectives = {
            stage.name: Answering(recipe, stage, sources, assistant, processes)
            for stage in recipe.stages
            if isinstance(stage, AnswerStage)
        }
        run = partial(_run_stage, recipe, processes, folder, progress)
        for stage, checkpoint in zip(recipe.stages, checkpoints, strict=True):
            if isinstance(stage, AnswerStage):
                run(stage, checkpoint, objectives[stage.name], Tuned(assistant, stage.trains))
        if drawing:
            joint = Joint(drawing, clips, assistant, networks, processes)
            run(last, checkpoints[-1], joint, joint)
            if processes.is_first:
                joint.export(folder / GENERATOR_FOLDER)
        if processes.is_first:
            _export(assistant, folder)
        processes.wait()


def _run_stage(
    recipe: AssistantRecipe,
    processes: Processes,
    folder: Path,
    progress: bool,
    stage: Stage,
    checkpoint: Checkpoint,
    objective: Objective,
    trained: Trained,
) -> None:
    """As much of it as is left. The weights then are those of its end."""
    if done := len(checkpoint.history().losses):
        checkpoint.load_weights(trained.weights(), trained.frozen_digest)
    if done < stage.schedule.steps:
        if progress and processes.is_first:
            size = sum(weight.numel() for weight in trained.weights().values())
            _log.info("Stage %s trains %s weights on %s", stage.name, f"{size:,}", processes)
        StageRun(recipe, stage, objective, trained, checkpoint, processes).run(folder, progress)
        # Its hooks, which form cycles, would go on exchanging gradients in the next stage.
        gc.collect()


def _check(recipe: AssistantRecipe, folder: Path, processes: Processes) -> None:
    inputs = [data.path for data in recipe.data.values() if not isinstance(data, PreviewQuestions)]
    inputs += [Path(stage.generator) for stage in recipe.stages if isinstance(stage, JointStage)]
    for path in (Path(recipe.assistant.language_model), *inputs):
        if path.is_absolute() and path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"holds {path}, which the run reads and might replace; choose another folder", folder)
    if processes.sharded:
        raise InputError("an assistant cannot be trained with FSDP; launch without it")
    for stage in recipe.stages:
        if stage.batch < processes.count:
            cause = f"a batch of {stage.batch} cannot be shared by {processes.count} processes"
            raise InputError(cause, place=f"stages.{stage.name}")


def _new_assistant(config: AssistantConfig, seed: int, device: torch.device) -> Assistant:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return Assistant(config, device)


def _export(assistant: Assistant, folder: Path) -> None:
    """The language model's own weights are not copied. The settings come last."""
    tensors = {name: weight.detach().cpu() for name, weight in assistant.own_weights().items()}
    write_weights(folder / WEIGHTS_FILE, tensors | {"base": base_mark(assistant)}, durable=True)
    write_yaml(assistant.config, folder / ASSISTANT_FILE)
