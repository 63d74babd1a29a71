"""How well a run was driven. `docs/closed_loop.md` defines each figure."""

from bridge.loop.scoring.scorer import Event, Scorer

__all__ = ["Event", "Scorer"]
