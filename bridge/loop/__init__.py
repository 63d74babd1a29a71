"""The closed loop: a driving agent sees generated frames and steers the ego. These names are what agents use."""

from bridge.loop.control import Control, Trajectory
from bridge.loop.observation import Briefing, Observation

__all__ = ["Briefing", "Control", "Observation", "Trajectory"]
