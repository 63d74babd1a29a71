"""Seeds the global generators that an agent file may draw from."""

import random
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np


def seed_all(seed: int) -> None:
    """torch is slow to load and few agents use it, so it is seeded whenever it is first imported."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002 (agents use the global generator)
    sys.meta_path.insert(0, _TorchSeeder(seed))


class _TorchSeeder(MetaPathFinder):
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_and_seed(module: ModuleType) -> None:
            run(module)
            module.manual_seed(self._seed)

        spec.loader.exec_module = run_and_seed
        return spec
