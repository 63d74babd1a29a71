"""A whole training run: from a recipe to a folder that works as `--model`."""

import gc
import logging
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from generator.training.autoencoding import Autoencoding
from generator.training.checks import check_data, check_setup
from generator.training.data import ClipSource
from generator.training.denoising import Denoising
from generator.training.economy import economise
from generator.training.folder import CHECKPOINTS, check_folder, claimed, export, report_unreadable
from generator.training.loop import StageRun
from generator.training.networks import Networks, Start
from generator.training.objective import Objective
from generator.training.processes import Processes
from generator.training.recipe import Recipe
from generator.training.stage_config import DenoiserStage
from generator.training.state import Checkpoint
from generator.training.trainable import Trainable

_log = logging.getLogger("simreal")


def train(
    recipe: Recipe, sources: Mapping[str, ClipSource], folder: Path, overwrite: bool = False, progress: bool = True
) -> None:
    """Starts a run in `folder`, or resumes the one there; `overwrite` starts that again.

    `sources` has the clips of each of the recipe's data sets. Under a launcher, every process calls this.
    """
    processes = Processes(recipe)
    check_setup(recipe, folder, processes)
    check_folder(folder)
    checkpoints = [Checkpoint(recipe, number, folder / CHECKPOINTS) for number in range(len(recipe.stages))]
    unfinished = [
        number
        for number, stage in enumerate(recipe.stages)
        if overwrite or len(checkpoints[number].history().losses) < stage.schedule.steps
    ]
    check_data(recipe, [recipe.stages[number] for number in unfinished], sources)
    run = _Run(recipe, sources, processes, checkpoints, Start(recipe, processes.device))
    # Loaded before the folder is touched, so that bad weights do not cost an earlier run.
    run.load_start()
    processes.wait()
    with claimed(folder, recipe, overwrite) if processes.is_first else nullcontext():
        processes.wait()
        for number in unfinished:
            if number != unfinished[0]:
                # The last stage's hooks form cycles, which would keep its networks on the device.
                gc.collect()
            run.stage(number, progress).run(folder, progress)
        if processes.is_first:
            export(recipe, run.networks_before(len(recipe.stages)), folder)
            report_unreadable({k: v for c in checkpoints for k, v in c.history().unreadable.items()}, folder)
        processes.wait()


@dataclass
class _Run:
    """Each stage, and the export, starts from files: so none inherits another's sharding, compiling or rounding."""

    recipe: Recipe
    sources: Mapping[str, ClipSource]
    processes: Processes
    checkpoints: list[Checkpoint]
    start: Start
    _unused: Networks | None = None

    def load_start(self) -> None:
        self._unused = self.start.networks()

    def networks_before(self, number: int) -> Networks:
        networks, self._unused = self._unused or self.start.networks(), None
        for earlier in range(number):
            self._trainable(earlier, networks).merge()
        return networks

    def stage(self, number: int, progress: bool) -> StageRun:
        recipe, stage, networks = self.recipe, self.recipe.stages[number], self.networks_before(number)
        trainable = self._trainable(number, networks)
        if progress and self.processes.is_first:
            size = sum(weight.numel() for weight in trainable.weights().values())
            _log.info("Stage %s trains %s weights on %s", stage.name, f"{size:,}", self.processes)
        objective: Objective
        if isinstance(stage, DenoiserStage):
            economise(recipe, networks, self.processes.sharded)
            objective = Denoising(recipe, stage, self.sources, networks, self.processes)
        else:
            assert networks.draft_parts is not None
            objective = Autoencoding(recipe, stage, self.sources, networks.draft_parts.autoencoder, self.processes)
        return StageRun(recipe, stage, objective, trainable, self.checkpoints[number], self.processes)

    def _trainable(self, number: int, networks: Networks) -> Trainable:
        """With as much of the stage's training as has been saved."""
        trainable = Trainable(self.recipe, self.recipe.stages[number], networks)
        if self.checkpoints[number].path.exists():
            self.checkpoints[number].load_weights(trainable.weights(), trainable.frozen_digest)
        return trainable
