"""Plays OpenSCENARIO XML files without a simulator."""

from bridge.sources.openscenario.player import EgoDriver, Player
from bridge.sources.openscenario.recording import read_scenario
from bridge.sources.openscenario.scenario import unsupported_elements

__all__ = ["EgoDriver", "Player", "read_scenario", "unsupported_elements"]
