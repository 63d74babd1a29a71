"""The `Gaussians` value type, and its file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import pad

from generator.errors import InputError
from generator.files import atomic_file
from generator.gaussians import rotations

STATIC = -1
LANGUAGE_SIZE = 3
_SHAPES = {
    "means": (3,),
    "rotations": (4,),
    "scales": (3,),
    "opacities": (),
    "colors": (3,),
    "body": (),
    "language": (LANGUAGE_SIZE,),
}


@dataclass(frozen=True, eq=False)
class Gaussians:
    """N Gaussians in float32, each fixed in the world or in a rigid body that moves."""

    means: Tensor
    """[N, 3], metres from `origin` along the world's axes, or in the frame of the Gaussian's body."""
    rotations: Tensor
    """[N, 4]: w, x, y, z, from the Gaussian's own axes to that frame."""
    scales: Tensor
    """[N, 3]: standard deviations along its own axes, metres."""
    opacities: Tensor
    """[N], 0 to 1."""
    colors: Tensor
    """[N, 3]: RGB from 0 to 1, the same from every direction."""
    body: Tensor
    """[N] int64: the number of the body that carries it, or `STATIC`."""
    language: Tensor | None = None
    """[N, 3], -1 to 1: a code that only the same scene's `Autoencoder` can read."""
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    """A point in the world. World coordinates can be too large for float32."""

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: Tensor | slice) -> "Gaussians":
        if isinstance(rows, slice):
            return self._mapped(lambda column: column[rows])
        numbers = rows.nonzero()[:, 0] if rows.dtype == torch.bool else rows
        return self._mapped(lambda column: column.index_select(0, numbers))

    def to(self, device: torch.device | str) -> "Gaussians":
        return self._mapped(lambda column: column.to(device))

    @staticmethod
    def join(parts: Sequence["Gaussians"]) -> "Gaussians":
        """The parts have one origin."""
        return parts[0]._with({name: torch.cat([getattr(p, name) for p in parts]) for name in parts[0]._columns()})

    def placed(self, origin_from_body: Tensor) -> "Gaussians":
        """All static, for the bodies' poses [B, 4, 4]. A body whose pose is NaN is absent and left out."""
        carried = (self.body != STATIC).nonzero()[:, 0]
        if not len(carried):
            return self
        body, poses = self.body[carried], origin_from_body.nan_to_num()
        means = (poses[body, :3, :3] * self.means[carried, None]).sum(dim=2) + poses[body, :3, 3]
        turned = rotations.product(rotations.quaternions(poses[:, :3, :3])[body], self.rotations[carried])
        moved = replace(
            self,
            means=self.means.index_copy(0, carried, means),
            rotations=self.rotations.index_copy(0, carried, turned),
            body=torch.full_like(self.body, STATIC),
        )
        rows = self.present(origin_from_body)
        return moved if len(rows) == len(self) else moved[rows]

    def present(self, origin_from_body: Tensor) -> Tensor:
        """The numbers of those that `placed` keeps."""
        # `STATIC` is the index of the last entry.
        there = pad(origin_from_body[:, 0, 0], (0, 1)).isfinite()
        return there[self.body].nonzero()[:, 0]

    def save(self, path: str | Path) -> None:
        """As safetensors."""
        tensors = {name: column.detach().cpu().contiguous().clone() for name, column in self._columns().items()}
        with atomic_file(Path(path)) as staged:
            save_file(tensors | {"origin": torch.tensor(self.origin, dtype=torch.float64)}, staged)

    @classmethod
    def load(cls, path: str | Path) -> "Gaussians":
        tensors = read_tensors(Path(path))
        count = tensors["means"].shape[:1] if "means" in tensors else (0,)
        shapes = {name: (*count, *shape) for name, shape in _SHAPES.items() if name != "language" or name in tensors}
        for name, shape in (shapes | {"origin": (3,)}).items():
            dtype = {"body": torch.int64, "origin": torch.float64}.get(name, torch.float32)
            if name not in tensors or tensors[name].shape != shape or tensors[name].dtype != dtype:
                raise InputError(f"expected {dtype} of shape {list(shape)}", path, name)
        return cls(**{name: tensors[name] for name in shapes}, origin=tuple(tensors["origin"].tolist()))

    def _columns(self) -> dict[str, Tensor]:
        return {name: column for name in _SHAPES if (column := getattr(self, name)) is not None}

    def _with(self, columns: dict[str, Tensor]) -> "Gaussians":
        return Gaussians(**columns, origin=self.origin)

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> "Gaussians":
        return self._with({name: change(column) for name, column in self._columns().items()})


def read_tensors(path: Path) -> dict[str, Tensor]:
    """The content of a safetensors file, all of which must be finite."""
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot be read as safetensors: {error}", path) from error
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise InputError("holds numbers that are not finite", path, name)
    return tensors
