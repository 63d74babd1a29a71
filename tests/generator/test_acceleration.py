"""`accelerate`, as far as a CPU can take it. benchmarks/compiled.py runs the real compiler."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import generator
from generator.acceleration import check_accelerations
from generator.errors import InputError
from generator.model import graphs
from generator.model.fp8 import Float8Linear
from generator.sampling.video import Generator
from generator.settings import find_model, read_accelerations
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")

QUEUE = {"sampler": "queue", "window": 2, "steps": 4, "carried_frames": 0}


def accelerated(*names, **sampling):
    plain = tiny.model(**sampling)
    parts = plain.config, plain.denoiser.requires_grad_(False), plain.autoencoder, tiny.HashTextEncoder()
    return Generator(*parts, accelerate=read_accelerations(names))


def distance(model, clip):
    plain = tiny.model(**model.config.sampling.model_dump())
    return np.abs(model.generate(clip).astype(int) - plain.generate(clip))


class Recording(TorchDispatchMode):
    """Like a CUDA graph, it repeats the same kernels on the same memory, and runs none of the Python around them."""

    def __init__(self, work):
        super().__init__()
        self.kernels = []
        with self:
            self.result = work()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert func is not torch.ops.aten._local_scalar_dense.default
        result = func(*args, **kwargs or {})
        if not func.is_view and "view" not in func.__name__:
            self.kernels.append((partial(func, *args, **kwargs or {}), result))
        return result

    def __call__(self):
        for kernel, result in self.kernels:
            tree_map(torch.Tensor.copy_, tree_leaves(result), tree_leaves(kernel()))
        return self.result


@pytest.mark.parametrize(("changes", "recordings"), [({}, 2), ({"cache_interval": 2}, 4)])
def test_graphs_are_recorded_once_and_replayed_on_new_inputs(monkeypatch, changes, recordings):
    made = []
    monkeypatch.setattr(graphs, "record", lambda work: made.append(Recording(work)) or made[-1])
    model = accelerated("graphs", **QUEUE, **changes)
    assert distance(model, tiny.conditions(5)).max() <= 1
    assert len(made) == recordings
    assert distance(model, tiny.conditions(3, yaws=(0, 90, 180))).max() <= 1


def test_blocks_compile_whole_and_share_their_code(monkeypatch, tmp_path):
    compiled = []
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=lambda x, _: compiled.append(x) or x.forward))
    monkeypatch.setattr(os, "environ", {"SIMREAL_CACHE": str(tmp_path)})
    config = tiny.model(window=4, guidance=1).config
    denoiser = partial(tiny.denoiser, layers=4, temporal_layers=(0, 1), crossview_layers=(1, 2))
    plain, model = (
        Generator(config, denoiser(), tiny.BlockAutoencoder(), tiny.HashTextEncoder(), accelerate=chosen)
        for chosen in ((), read_accelerations("compile"))
    )
    assert np.abs(model.generate(tiny.conditions()).astype(int) - plain.generate(tiny.conditions())).max() <= 1
    assert len(compiled) == 4  # Joint, last joint, temporal and cross-view.
    assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(tmp_path / "compiled")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path / "mine")
    accelerated("compile")
    assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(tmp_path / "mine")


@pytest.mark.parametrize("size", [0, 1e-3, 1, 1e3])
@torch.no_grad()
def test_a_float8_layer_is_within_its_three_bits(size):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(64, 32).half(), (size * torch.randn(2, 9, 64)).half()
    layer.bias *= size
    expected, output = layer(x).float(), Float8Linear(layer)(x)
    assert output.dtype == torch.float16
    assert (output - expected).norm() <= 0.05 * expected.norm()


def test_float8_changes_a_video_a_little():
    model = accelerated("fp8", window=4)
    kinds = {name: type(layer) for name, layer in model.denoiser.transformer_blocks[0].named_modules()}
    assert kinds["attn.to_q"] is kinds["ff.net.0.proj"] is Float8Linear and kinds["norm1.linear"] is torch.nn.Linear
    assert 0 < distance(model, tiny.conditions()).mean() < 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"accelerate": ["graphs"]}, "accelerate: graphs needs a CUDA GPU, and the device is cpu"),
        ({"accelerate": "FP8"}, "accelerate: fp8 needs a CUDA GPU of compute capability 8.9"),
        ({"accelerate": ["turbo"]}, "accelerate: 'turbo' is not one of compile, graphs, fp8"),
        ({"preset": "quick"}, "preset: 'quick' is not one of exact, fast"),
    ],
)
def test_what_cannot_work_is_refused_before_any_download(keywords, message):
    with pytest.raises(InputError, match=message):
        generator.load("streaming", "cpu", **keywords)


@pytest.mark.parametrize(
    ("name", "capability", "dtype", "message"),
    [
        ("graphs", (9, 0), torch.float16, "unimlvg works by windows"),
        ("fp8", (8, 0), torch.float16, "this one has 8.0"),
        ("fp8", (9, 0), torch.float32, "float16 or bfloat16"),
    ],
)
def test_what_a_card_cannot_do_is_refused(monkeypatch, name, capability, dtype, message):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    with pytest.raises(InputError, match=message):
        check_accelerations(read_accelerations(name), find_model("unimlvg"), torch.device("cuda"), dtype)


def test_compiling_without_a_compiler_is_refused():
    from torch._inductor import config

    with config.patch({"cpp.cxx": ("no-such-compiler",)}), pytest.raises(InputError, match=r"needs a C\+\+ compiler"):
        generator.load("draft", "cpu", accelerate=["compile"])


def test_another_thread_may_compile_more_forms_than_torch_allows_by_default(monkeypatch):
    compiled = []
    backend = partial(torch.compile, dynamic=False, backend=lambda x, _: compiled.append(x) or x.forward)
    monkeypatch.setattr(torch, "compile", backend)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    block = accelerated("compile").denoiser.temporal_transformer_blocks[0]
    with ThreadPoolExecutor(1) as thread:
        list(thread.map(torch.no_grad()(block.transform), (torch.ones(1, 1, size, 16) for size in range(1, 10))))
    torch.compiler.reset()
    assert len(compiled) == 9
