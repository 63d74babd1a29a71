"""The angles that a position states."""

from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import Spot
from bridge.sources.openscenario.places import Place, place_on_road

_ALWAYS_RELATIVE_IN_CARLA = ("RoadPosition", "LanePosition")


def states_angle(holder: ScenarioNode, name: str) -> bool:
    """Of an element such as <Position>. `name` is h, p or r."""
    typed = holder.child()
    return (typed.find("Orientation") or typed).has(name)


class Orientation:
    """A position's optional <Orientation>, or a <WorldPosition>'s own angles."""

    def __init__(self, position: ScenarioNode) -> None:
        node = position if position.tag == "WorldPosition" else position.find("Orientation")
        document = position.document
        self._heading, self._pitch, self._roll = (node.number(name, 0.0) if node else 0.0 for name in "hpr")
        if document.is_carla:
            self._heading, self._pitch = -self._heading, -self._pitch
        self.is_stated = node is not None
        self.is_relative = node is None
        if node is not None and node.tag == "Orientation":
            default = "relative" if document.minor_version >= 3 or document.is_carla else "absolute"
            self.is_relative = node.choice("type", ("absolute", "relative"), default) == "relative"
            self.is_relative |= document.is_carla and position.tag in _ALWAYS_RELATIVE_IN_CARLA

    def heading(self, reference: float) -> float:
        return self._heading + reference * self.is_relative

    def tilted(self, place: Place) -> Place:
        """An angle of 0 is taken as not stated, and leaves the body lying on the road."""
        pitch = self._pitch - place.pitch * bool(self._pitch and not self.is_relative)
        return place.raised(0.0, pitch, self._roll - place.roll * bool(self._roll and not self.is_relative))

    def on_road(self, spot: Spot, reference: float) -> Place:
        return self.tilted(place_on_road(spot, self.heading(reference)))
