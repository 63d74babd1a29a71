"""A small server that speaks CARLA's wire protocol on loopback, so that tests can use the real client."""

from tests.carla_server.launch import Server
from tests.carla_server.script import Actor, ImageFaults, Scenery, Script

__all__ = ["Actor", "ImageFaults", "Scenery", "Script", "Server"]
