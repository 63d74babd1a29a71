"""OpenDRIVE road networks, and the vector map made from them."""

from bridge.sources.opendrive.elements import vector_map
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.reader import read_road_network

__all__ = ["RoadNetwork", "read_road_network", "vector_map"]
