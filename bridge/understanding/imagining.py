"""Generates a request's view, with the assistant's description as the text condition."""

from collections.abc import Callable
from pathlib import Path

import torch

from bridge.jobs.model import ModelRequest, describe_model
from bridge.jobs.output import Output
from bridge.jobs.render import prompt_changes, write_videos
from bridge.jobs.shift import conditions_for
from bridge.points import World
from bridge.scene import Scene
from generator.parts import PromptCache
from generator.sampling.video import Generator
from generator.understanding.assistant import Assistant, Example

DEFAULT_MODEL = "draft-shift"


def imagine(
    output: Output,
    target: Scene,
    world_at: Callable[[tuple[int, int]], World],
    assistant: Assistant,
    description: Example,
    model: str | Path | Generator | None,
    seed: int,
    progress: bool,
) -> None:
    """Fills the output as `render` does. `world_at` gives what was recorded, for pictures of a size.

    The default `model` is the one that was trained with the assistant, which alone can use its states too.
    """
    own = assistant.generator if model is None else None
    request = ModelRequest(own or model or DEFAULT_MODEL)
    output.store(target)
    request.introduce()
    with output.timed("model"):
        generator = request.load()
    if own and assistant.knowledge:
        with torch.no_grad():
            informed = assistant.knowledge(generator.text_encoder, assistant.read([description])[1][0])
        generator.text_encoder = PromptCache(informed)
    world = world_at(generator.size) if generator.config.denoiser.takes_points else None
    conditions = conditions_for(output, target, world, generator, description.answer)
    describe_model(output, generator, seed, target, conditions.window(0, 1), prompt=None)
    output.label(target, generator.size)
    write_videos(output, target, generator, conditions, seed, {}, progress)
    output.record["prompts"] = prompt_changes(target, conditions)
