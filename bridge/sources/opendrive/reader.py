"""Reads an OpenDRIVE file, versions 1.4 to 1.8."""

from pathlib import Path

from bridge.sources.opendrive.links import read_links
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.objects import read_crosswalk, read_signal
from bridge.sources.opendrive.plan_view import MAX_COORDINATE_M, Offset
from bridge.sources.opendrive.road import Road, read_road
from bridge.sources.xml import Node, cached_by_content, read_xml

MAX_NETWORK_LENGTH_M = 10_000_000.0
_CACHED_NETWORKS = 4


def read_road_network(path: str | Path) -> RoadNetwork:
    """Raises InputError, with the line, for a file that is broken or makes no sense.

    A file that has not changed since it was last read gives the same object, which must not be modified.
    """
    return _read_cached(Path(path))


def _read(path: Path) -> RoadNetwork:
    root = read_xml(path, "OpenDRIVE")
    offset = _read_offset(root)
    roads: dict[str, Road] = {}
    signals, crosswalks, repairs = [], [], []
    total_m = 0.0
    for node in root.children("road"):
        road = read_road(node, offset)
        if road.id in roads:
            raise node.error(f"road id {road.id!r} is already used on line {roads[road.id].line}")
        total_m += road.length
        if total_m > MAX_NETWORK_LENGTH_M:
            raise node.error(f"the roads are longer in all than the limit of {MAX_NETWORK_LENGTH_M / 1000:g} km")
        roads[road.id] = road
        signals += [read_signal(signal, road) for signal in node.children("signals/signal")]
        for item in node.children("objects/object"):
            if item.text("type", "") == "crosswalk":
                outlines = read_crosswalk(item, road)
                crosswalks += outlines
                if not outlines:
                    repairs.append(f"{root.file.name}, line {item.line}: a crosswalk with no extent is left out.")
    links = read_links(root, roads, repairs)
    groups = {
        node.text("id", ""): tuple(control.text("signalId", "") for control in node.children("control"))
        for node in root.children("controller")
    }
    return RoadNetwork(root.file, roads, links, tuple(signals), tuple(crosswalks), tuple(repairs), groups, offset)


def _read_offset(root: Node) -> Offset:
    node = root.find("header/offset")
    if node is None:
        return Offset()
    names = ("x", "y", "z", "hdg")
    return Offset(*(node.number(name, 0.0, least=-MAX_COORDINATE_M, most=MAX_COORDINATE_M) for name in names))


_read_cached = cached_by_content(_read, _CACHED_NETWORKS)
