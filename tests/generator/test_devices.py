"""The path of a GPU, with the meta device in its place: nothing is computed, but devices and types are as there."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import generator
from generator.model.config import PointsConfig
from generator.model.depth import for_denoiser
from generator.sampling.depth import stream_rgbd
from generator.sampling.video import Generator
from tests.generator import goldens, tiny

aten = torch.ops.aten
_MAY_MIX_DEVICES = (aten.copy_, aten.index)
_NEED_ONE_TYPE = (aten.addmm, aten.mm, aten.bmm, aten.convolution, aten.native_layer_norm, aten.lerp)


class LikeCuda(TorchDispatchMode):
    """Refuses what CUDA's kernels refuse and the meta device lets pass. What is read back is made up."""

    def __init__(self):
        super().__init__()
        self.products = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, kind = kwargs or {}, func.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not any(x.is_meta for x in tensors):
            return func(*args, **kwargs)
        assert kind in _MAY_MIX_DEVICES or all(x.is_meta or x.ndim == 0 for x in tensors), func
        assert kind is not aten.index or args[0].is_meta
        assert kind not in _NEED_ONE_TYPE or len({x.dtype for x in tensors}) == 1, func
        if kind is aten.addmm:
            self.products.add(args[0].dtype)
        if kind is aten._local_scalar_dense:
            return True
        if kind is aten._to_copy and kwargs.get("device") == torch.device("cpu"):
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        return func(*args, **kwargs)


@pytest.mark.parametrize(("variant", "preset"), [("unimlvg", "exact"), ("ctsd35", "fast"), ("streaming", "exact")])
def test_every_tensor_is_on_the_device_in_its_precision(samples, tmp_path, variant, preset):
    small = "window: 2, steps: 2" + ", carried_frames: 1, anchoring: 0.5" * (variant != "streaming")
    golden, path = goldens.write_golden_model(samples, variant, tmp_path), tmp_path / "small.yaml"
    path.write_text(f"extends: {golden.name}\nsampling: {{{small}}}\nfast: {{cache_interval: 2}}")
    model = generator.load(path, "meta", torch.float16, preset=preset)
    clip, real = tiny.conditions(3), tiny.frames(3)
    with LikeCuda() as mode:
        assert model.generate(clip, reference=real[:1], video=real, strength=0.9).shape == real.shape
        if variant == "unimlvg":
            stepper = model.stepper(reference=real[:1])
            assert [stepper.step(clip.window(at, at + 1)).index for at in range(2)] == [0, 1]
    assert torch.float16 in mode.products


def test_the_draft_model_reads_prompts_on_the_cpu_and_does_the_rest_on_the_device():
    model, real = generator.load("draft", "meta", torch.float16, preset="fast"), tiny.frames(2)
    with LikeCuda() as mode:
        assert model.generate(tiny.conditions(2), reference=real[:1]).shape == real.shape
    assert torch.float16 in mode.products


def test_points_and_depth_are_on_the_device():
    points = PointsConfig(width=4, channels=3, blend=True)
    adapter = tiny.DENOISER.adapter.model_copy(update={"points": points})
    denoiser = tiny.denoiser(adapter=adapter, latent_channels=7, depth_channels=4, predicts="clean")
    config = tiny.model(window=2, carried_frames=1).config.model_copy(update={"denoiser": denoiser.config})
    autoencoder = for_denoiser(tiny.BlockAutoencoder(), denoiser.config)
    model = Generator(config, denoiser.to("meta", torch.float16), autoencoder, tiny.HashTextEncoder())
    clip = replace(tiny.conditions(2), layout=np.zeros((2, 3, 11, tiny.HEIGHT, tiny.WIDTH), np.uint8))
    with LikeCuda():
        runs = list(stream_rgbd(model, clip, reference=tiny.frames(1)))
    assert [run.depth.shape for run in runs] == [(1, 3, tiny.HEIGHT, tiny.WIDTH)] * 2
