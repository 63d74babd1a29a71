"""CARLA as the loop's simulator."""

from bridge.loop.carla.simulator import CarlaSimulator

__all__ = ["CarlaSimulator"]
