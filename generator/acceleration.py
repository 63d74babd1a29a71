"""Makes a loaded denoiser quick to sample with. What has never run on a GPU is done only when it is asked for."""

import os
from collections.abc import Callable, Collection

import torch

from generator.cache import cache_folder
from generator.errors import InputError
from generator.model.denoiser import Denoiser
from generator.model.features import Tokens
from generator.model.fp8 import fits_float8, to_float8
from generator.model.graphs import GraphedRun
from generator.model.layers import pack
from generator.settings import Acceleration, ModelConfig

_FLOAT8_CAPABILITY = (8, 9)
_COMPILATIONS = 64
"""For one kind of block: there is one for each form of it, for each guidance branch and for a change of shapes."""


def check_accelerations(
    chosen: Collection[Acceleration], config: ModelConfig, device: torch.device, dtype: torch.dtype
) -> None:
    """Refuses what cannot work, before any weights are fetched."""
    faults = {
        Acceleration.COMPILE: lambda: _compile_fault(device),
        Acceleration.GRAPHS: lambda: _graphs_fault(config, device),
        Acceleration.FP8: lambda: _float8_fault(config, device, dtype),
    }
    for name in chosen:
        if fault := faults[name]():
            raise InputError(f"{name} {fault}", place="accelerate")


def _compile_fault(device: torch.device) -> str | None:
    from torch._inductor import cpp_builder, exc
    from torch.utils._triton import has_triton_package

    if device.type == "cuda":
        return None if has_triton_package() else "needs Triton on a GPU: pip install triton"
    if device.type != "cpu":
        return f"needs a CUDA GPU or a CPU, not {device.type}"
    try:
        cpp_builder.get_cpp_compiler()
    except (exc.InvalidCxxCompiler, RuntimeError):
        return "needs a C++ compiler on a CPU: install g++, or name one in CXX"
    return None


def _graphs_fault(config: ModelConfig, device: torch.device) -> str | None:
    if device.type != "cuda":
        return f"needs a CUDA GPU, and the device is {device.type}"
    if config.sampling.sampler != "queue":
        return f"is for models that work through a queue, such as streaming; {config.name} works by windows"
    return None


def _float8_fault(config: ModelConfig, device: torch.device, dtype: torch.dtype) -> str | None:
    needed = "needs a CUDA GPU of compute capability {}.{} or more (RTX 40, L4, H100)".format(*_FLOAT8_CAPABILITY)
    if device.type != "cuda":
        return f"{needed}, and the device is {device.type}"
    if (capability := torch.cuda.get_device_capability(device)) < _FLOAT8_CAPABILITY:
        return "{}, and this one has {}.{}".format(needed, *capability)
    if dtype not in (torch.float16, torch.bfloat16):
        return f"needs the denoiser in float16 or bfloat16, not {dtype}"
    if not fits_float8(config.denoiser.width):
        return f"needs a width that is a multiple of 16, and that of {config.name} is {config.denoiser.width}"
    return None


def accelerate(denoiser: Denoiser, chosen: Collection[Acceleration]) -> Callable[..., Tokens] | None:
    """Changes `denoiser` in place. Gives what to call in place of its `run`, if anything."""
    if Acceleration.COMPILE in chosen:
        _keep_compiled_code()
    for block in denoiser.block_modules():
        if Acceleration.FP8 in chosen:
            to_float8(block)
        else:
            for layers in block.projections():
                pack(layers)
        if Acceleration.COMPILE in chosen:
            block.transform = _compiled(block.transform)  # type: ignore[method-assign, assignment]
    return GraphedRun(denoiser) if Acceleration.GRAPHS in chosen else None


def _compiled(transform: Callable[..., object]) -> Callable[..., object]:
    """Blocks of one form share their compiled code."""
    compiled, config = torch.compile(transform, fullgraph=True), torch._dynamo.config

    def run(*arguments: object) -> object:
        # Each thread has its own settings, and the one that samples need not be the one that loaded the model.
        with config.patch(recompile_limit=max(config.recompile_limit, _COMPILATIONS)):
            return compiled(*arguments)

    return run


def _keep_compiled_code() -> None:
    """torch's own place for compiled code is a temporary folder. One that the user has chosen is kept."""
    from torch._inductor.runtime.cache_dir_utils import cache_dir, default_cache_dir

    if cache_dir() == default_cache_dir():
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder().absolute() / "compiled")
