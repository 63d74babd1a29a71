"""Generates a request's view, with the assistant's description as the text condition."""

from pathlib import Path
from typing import Any

import torch

from bridge.jobs.model import ModelRequest, describe_model
from bridge.jobs.output import output_folder
from bridge.jobs.render import prompt_changes, write_videos
from bridge.jobs.shift import conditions_for
from bridge.scene import Scene
from bridge.understanding.recorded import Recorded
from generator.errors import InputError
from generator.parts import PromptCache
from generator.sampling.video import Generator
from generator.understanding.assistant import Assistant, Example

DEFAULT_MODEL = "draft-shift"


def imagine(
    out: str | Path,
    settings: dict[str, Any],
    target: Scene,
    start: tuple[Recorded, int],
    assistant: Assistant,
    description: Example,
    model: str | Path | Generator | None,
    seed: int,
    overwrite: bool,
    progress: bool,
) -> None:
    """Fills `out` as `render` does. `start` has the frame that the target sets out from.

    The default `model` is the one that was trained with the assistant, which alone can use its states too.
    """
    (recorded, frame), own = start, assistant.generator if model is None else None
    if any(file.resolve().is_relative_to(Path(out).expanduser().resolve()) for file in recorded.scene.origin.files):
        raise InputError("holds the source, which the result would replace; choose another folder", out)
    with output_folder(out, "ask", settings, overwrite) as output:
        request = ModelRequest(own or model or DEFAULT_MODEL)
        output.store(target)
        request.introduce()
        with output.timed("model"):
            generator = request.load()
        if own and assistant.knowledge:
            with torch.no_grad():
                informed = assistant.knowledge(generator.text_encoder, assistant.read([description])[1][0])
            generator.text_encoder = PromptCache(informed)
        world = recorded.world(frame, generator.size) if generator.config.denoiser.takes_points else None
        conditions = conditions_for(output, target, world, generator, description.answer)
        describe_model(output, generator, seed)
        for warning in generator.warnings(conditions.window(0, 1)):
            output.warn(warning)
        output.label(target, generator.size)
        write_videos(output, target, generator, conditions, seed, {}, progress)
        output.record["prompts"] = prompt_changes(target, conditions)
