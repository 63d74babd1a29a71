"""What an action is, once it has been read."""

from collections.abc import Callable

from bridge.sources.openscenario.world import Control, Entity

PrivateAction = Callable[[Entity], Control | None]
"""Starts on one actor. Returns its control, or None if it was over at once."""

GlobalAction = Callable[[], None]
