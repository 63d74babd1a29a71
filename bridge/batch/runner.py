"""What a worker does, be it a local process or a Ray actor. Requests and replies are plain JSON data."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypedDict

import bridge
import generator
from bridge.jobs.verify import Verification
from bridge.loop.control import AgentError
from generator.errors import InputError

Fault = Literal["input", "error", "crash", "timeout", "agent"]


class Reply(TypedDict, total=False):
    """Empty if all went well."""

    fault: Fault
    cause: str


class Runner:
    """The first request sets it up, and each later one is a job. It keeps its model and parsed maps between them."""

    def __init__(self) -> None:
        self._run: Callable[..., object] | None = None

    def handle(self, request: dict[str, Any]) -> Reply:
        try:
            if self._run is None:
                self._run = _prepared(**request)
            else:
                self._run(**request)
        except Exception as error:  # Whatever goes wrong in one job is that job's result.
            return reply_to(error)
        return {}


def reply_to(error: Exception) -> Reply:
    if isinstance(error, InputError):
        return {"fault": "input", "cause": str(error)}
    if isinstance(error, AgentError):
        return {"fault": "agent", "cause": str(error)}
    first_line = str(error).strip().partition("\n")[0]
    return {"fault": "error", "cause": f"{type(error).__name__}: {first_line}".removesuffix(": ")}


def _prepared(command: str, options: dict[str, Any], model: str | None, device: str) -> Callable[..., object]:
    # Each job's run.json has its messages; those of several workers at once would be unreadable.
    logging.getLogger("simreal").addHandler(logging.NullHandler())
    job = getattr(bridge, command)
    if model is None:
        return partial(job, **options)

    import torch

    # Sums are rounded differently with another number of threads, and a result must not depend on its worker.
    torch.set_num_threads(1)
    if torch.device(device).index is not None:
        torch.cuda.set_device(device)
    if check := Verification.among(options):
        options["detector"] = check.loaded_judge()
    loaded = generator.load(
        model, device, **{name: options[name] for name in ("preset", "accelerate") & options.keys()}
    )

    def run(**own: Any) -> object:
        # Likewise, a prompt's encoding depends a little on the prompts that it was encoded with.
        loaded.text_encoder.clear()
        return job(model=loaded, **options, **own)

    return run
