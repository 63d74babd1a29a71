"""What a scene's cameras see: layout images and prompts for the generator, and the shaded preview."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bridge.projection.projector import Projector, project

__all__ = ["Projector", "project"]


def __getattr__(name: str) -> Any:
    """The drawing code brings numba, which is slow to import and which `simreal check` has no use for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bridge.projection import projector

    return getattr(projector, name)
