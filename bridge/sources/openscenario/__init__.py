"""Plays OpenSCENARIO XML files without a simulator."""

from bridge.sources.openscenario.player import Player
from bridge.sources.openscenario.recording import read_scenario

__all__ = ["Player", "read_scenario"]
