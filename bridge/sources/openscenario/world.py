"""The state of a running scenario: its entities, and the controls that move them."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bridge.scene.weather import Weather
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.openscenario.bodies import Body
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.path import Path
from bridge.sources.openscenario.places import Place, moved, place_in_world, turned
from bridge.sources.openscenario.routes import Route
from bridge.sources.openscenario.signals import Signals
from bridge.sources.openscenario.values import Variable

if TYPE_CHECKING:
    from bridge.sources.openscenario.storyboard import Element

STEP_S = 0.05
MAX_SPEED = 1000.0
SAME_TIME_S = 1e-7


class State(NamedTuple):
    place: Place
    speed: float = 0.0
    """Negative when reversing."""
    acceleration: float = 0.0
    odometer_m: float = 0.0
    forward_m: float = 0.0
    """As the odometer, but counting down in reverse."""
    at_dead_end: bool = False


class Driver(Protocol):
    """Moves an entity in place of the storyboard."""

    def __call__(self, state: State, seconds: float) -> tuple[Place, float]:
        """The place and speed `seconds` after `state`. It is also asked about parts of a step, so it keeps no count."""
        ...


class Control:
    """An action that takes time, running on one entity. As it stands, it keeps the speed and the lane.

    `travel` and `steer` look ahead from the world's present time and change nothing, so the player can ask for the
    state at any time between two steps.
    """

    longitudinal = False
    lateral = False
    path: Path | None = None
    """The trajectory that it follows."""

    def __init__(self, world: "World", entity: "Entity") -> None:
        self.world, self.entity = world, entity
        self.started_s = world.time_s
        self.outcome: str | None = None
        """`endTransition` or `stopTransition`, once it is over."""

    @property
    def elapsed_s(self) -> float:
        return self.world.time_s - self.started_s

    def run_m(self, distance: float = 0.0) -> float:
        """How far along its `path` it is."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Called once a step, after the triggers: the place for a decision that holds through the step."""

    def travel(self, seconds: float) -> tuple[float, float]:
        """The distance covered, and the speed then."""
        return self.entity.state.speed * seconds, self.entity.state.speed

    def accelerated(self, acceleration: float, seconds: float) -> tuple[float, float]:
        """`travel` at a steady acceleration."""
        speed = self.entity.state.speed
        return (speed + acceleration * seconds / 2) * seconds, speed + acceleration * seconds

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        """Where that travel leads; the flag is False if the road ended first."""
        return moved(self.world.network, self.entity.state.place, distance, route=self.entity.route.entries)

    def is_done(self) -> bool:
        return False

    def begin(self) -> "Control":
        """Takes over from the controls that work in the same directions."""
        for other in list(self.entity.controls):
            if (other.longitudinal and self.longitudinal) or (other.lateral and self.lateral):
                other.finish("stopTransition")
        self.entity.controls.append(self)
        return self

    def finish(self, outcome: str) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.entity.controls.remove(self)


@dataclass(eq=False)
class Entity:
    name: str
    body: Body
    state: State = field(default=State(Place(0.0, 0.0, 0.0, 0.0)))
    present: bool = False
    controls: list[Control] = field(default_factory=list)
    driver: Driver | None = None
    cruise: Control | None = None
    """Sets the speed whenever no action does."""
    route: Route = field(default=Route())
    trailer: "Entity | None" = None
    tractor: "Entity | None" = None
    was_deleted: bool = False
    visible: bool = True
    has_controller: bool = False
    is_paced: bool = False
    """Some story's action sets its speed."""
    earlier: tuple[Place, ...] = ()
    """Where it was one and two steps ago, as far back as its last jump."""

    @property
    def on_path(self) -> Control | None:
        return next((control for control in self.controls if control.path is not None), None)

    def train(self) -> list["Entity"]:
        """Itself, and the trailers behind it in order."""
        train = [self]
        while train[-1].trailer is not None:
            train.append(train[-1].trailer)
        return train

    def put(self, place: Place) -> None:
        self.state = self.state._replace(place=place, at_dead_end=False)

    def led_to(self, place: Place) -> Place:
        """`place`, with the heading that a body led by a point ahead of its axle has on getting there."""
        was, lead_m = self.state.place, self.body.lead_m
        if not lead_m:
            return place
        dx, dy = rotated(lead_m, 0.0, was.heading)
        return turned(place, math.atan2((place.y - was.y + dy) / lead_m, (place.x - was.x + dx) / lead_m))

    def advance(self, state: State) -> None:
        before, self.state = self.state.place, state
        self.earlier = (before, *self.earlier[:1])
        spot = state.place.spot
        if self.route.entries and spot and (before.spot is None or before.spot.road is not spot.road):
            self.route = self.route.from_road(spot.road)

    def stop_controls(self) -> None:
        for control in list(self.controls):
            control.finish("stopTransition")


@dataclass(eq=False)
class World:
    network: RoadNetwork
    entities: dict[str, Entity]
    step_s: float
    time_s: float = 0.0
    variables: dict[str, Variable] = field(default_factory=dict)
    aliases: dict[str, Entity] = field(default_factory=dict)
    """The names that the file gives to trailers inside vehicles."""
    selections: dict[str, list[Entity]] = field(default_factory=dict)
    route_of_placed: Route = field(default=Route())
    """While a TeleportAction works out its position: the actor's route, which a relative position then follows."""
    signals: Signals = field(default_factory=Signals)
    clock: tuple[datetime, float | None] | None = None
    """The time of day and, if it runs, the simulation time at which it was set."""
    elements: dict[tuple[str, str], list["Element"]] = field(default_factory=dict)
    """The storyboard's, by kind and name."""
    weather: list[tuple[float, Weather]] = field(default_factory=lambda: [(0.0, Weather())])
    notes: dict[str, None] = field(default_factory=dict)
    repairs: dict[str, None] = field(default_factory=dict)
    _unled: list[Entity] = field(default_factory=list)

    def entity(self, node: ScenarioNode, attribute: str = "entityRef") -> Entity:
        name = node.text(attribute)
        is_alias = name in self.aliases and name not in self.entities
        return self.aliases[name] if is_alias else node.lookup(attribute, self.entities, "entity")

    def members(self, references: list[ScenarioNode]) -> list[Entity]:
        """Those that <EntityRef> elements name, one by one or by a selection."""
        found: list[Entity] = []
        for node in references:
            name = node.text("entityRef")
            found += self.selections[name] if name in self.selections else [self.entity(node)]
        return list(dict.fromkeys(found))

    def teleport(self, entity: Entity, place: Place) -> None:
        """Its trailers come along, in line behind it."""
        for member in entity.train():
            member.earlier = ()
            if member.tractor is not None and member is not entity:
                member.state = self._towed(member, member.tractor.state, None)
                member.present = True
            else:
                member.put(place)
                member.route = member.route.after_jump(place.spot.road) if place.spot else member.route

    def let_go(self, entity: Entity) -> None:
        """For one that a trajectory or a tractor has led so far."""
        if not self.network.roads:
            self._unled.append(entity)

    def halt_unled(self) -> None:
        """Stops those that were let go with no road to follow, unless an action has taken them on at this moment."""
        while self._unled:
            entity = self._unled.pop()
            if entity.state.speed and not entity.tractor and all(control.elapsed_s for control in entity.controls):
                entity.stop_controls()
                entity.state = entity.state._replace(speed=0.0)
                self.note(f"{entity.name} stopped when nothing led it any more, having no road to follow.")

    def states_after(self, seconds: float) -> dict[Entity, State]:
        """Where the entities that are there will be within the present step."""
        states = {}
        for entity in self.entities.values():
            if entity.present and not (entity.tractor and entity.tractor.present):
                states[entity] = state = self._state_after(entity, seconds)
                for trailer in entity.train()[1:] if entity.trailer else ():
                    states[trailer] = state = self._towed(trailer, state, trailer.state.place)
        return states

    def _towed(self, trailer: Entity, towing: State, was: Place | None) -> State:
        """The coupler stays on the hitch, and the axle is drawn straight towards it."""
        assert trailer.tractor is not None
        ahead, state, arm_m = towing.place, trailer.state, trailer.body.coupler_x or 0.0
        dx, dy = rotated(trailer.tractor.body.hitch_x or 0.0, 0.0, ahead.heading)
        x, y, heading = ahead.x + dx, ahead.y + dy, ahead.heading
        if was is not None and arm_m:
            heading = math.atan2((y - was.y) / arm_m, (x - was.x) / arm_m)
        dx, dy = rotated(arm_m, 0.0, heading)
        place = place_in_world(self.network, x - dx, y - dy, ahead.z, heading, was.spot if was else None)
        gone_m = math.dist(place[:2], was[:2]) if was else 0.0
        forward_m = state.forward_m + math.copysign(gone_m, towing.speed)
        return State(place, towing.speed, towing.acceleration, state.odometer_m + gone_m, forward_m)

    def state_of(self, entity: Entity, node: ScenarioNode) -> State:
        """For an element that cannot do without the entity. A deleted one counts as where it last was."""
        if not entity.present and not entity.was_deleted:
            raise node.error(f"<{node.tag}> refers to {entity.name!r}, which has no position at {self.time_s:g} s")
        return entity.state

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def repair(self, sentence: str) -> None:
        self.repairs[sentence] = None

    def _state_after(self, entity: Entity, seconds: float) -> State:
        state, went_on = entity.state, True
        if entity.driver is not None:
            place, speed = entity.driver(state, seconds)
            distance = (state.speed + speed) / 2 * seconds
        elif not entity.controls and not state.speed and entity.cruise is None:
            return state._replace(acceleration=0.0) if state.acceleration else state
        else:
            pace = course = entity.cruise or Control(self, entity)
            for control in entity.controls:
                pace, course = control if control.longitudinal else pace, control if control.lateral else course
            distance, speed = pace.travel(seconds)
            place, went_on = course.steer(seconds, distance, speed)
            place = entity.led_to(place)
            if not went_on:
                distance, speed = 0.0, 0.0
        acceleration = (speed - state.speed) / seconds
        return State(
            place, speed, acceleration, state.odometer_m + abs(distance), state.forward_m + distance, not went_on
        )
