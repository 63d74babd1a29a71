"""Small OpenDRIVE and OpenSCENARIO files, written from parts."""

from pathlib import Path

from bridge.sources.opendrive import RoadNetwork, read_road_network
from bridge.sources.openscenario import Player


def tag(element: str, /, *children: str, **attributes: object) -> str:
    """One element to a line. A path such as `A/B` nests; the attributes and children go to its last element."""
    outer, _, inner = element.partition("/")
    if inner:
        return tag(outer, tag(inner, *children, **attributes))
    text = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f"<{outer}{text}>\n{''.join(children)}</{outer}>\n" if children else f"<{outer}{text}/>\n"


def cubic(element, a=0, b=0, c=0, d=0, **start):
    return tag(element, a=a, b=b, c=c, d=d, **start)


def lane(id, *children, type="driving", width=4, **attributes):
    widths = [cubic("width", width, sOffset=0)] if id and width is not None else []
    return tag("lane", *widths, *children, id=id, type=type, **attributes)


def section(left=None, right=None, centre="", s=0):
    """Two lanes of 4 m each way unless told otherwise."""
    left = [lane(2), lane(1)] if left is None else left
    right = [lane(-1), lane(-2)] if right is None else right
    return tag("laneSection", tag("left", *left), tag("center", lane(0, centre)), tag("right", *right), s=s)


def road(*children, id=1, length=1000, shape="<line/>", x=0, y=0, hdg=0, lanes=None, junction=-1, **attributes):
    plan = tag("planView/geometry", shape, s=0, x=x, y=y, hdg=hdg, length=length)
    lanes = tag("lanes", lanes or section())
    return tag("road", plan, lanes, *children, id=id, length=length, junction=junction, **attributes)


def write_map(folder: Path, *parts: str) -> Path:
    (folder / "map.xodr").write_text(tag("OpenDRIVE", *parts), encoding="utf-8")
    return folder / "map.xodr"


def network(folder: Path, *parts: str) -> RoadNetwork:
    return read_road_network(write_map(folder, *parts))


def vehicle(*children, name="car", length=4, axle=0, braking=100):
    """Its box runs from 1 m behind the reference point to 3 m ahead, and is 2 m wide."""
    box = tag("BoundingBox", tag("Center", x=1, y=0, z=0.75), tag("Dimensions", length=length, width=2, height=1.5))
    performance = tag("Performance", maxSpeed=70, maxAcceleration=100, maxDeceleration=braking)
    axles = tag("Axles/RearAxle", positionX=axle)
    return tag("Vehicle", *children, box, performance, axles, name=name, vehicleCategory="car")


def in_lane(s, lane=-1, *children, road=1, offset=0):
    return tag("Position/LanePosition", *children, roadId=road, laneId=lane, s=s, offset=offset)


def at(x, y, holder="Position", **angles):
    return tag(f"{holder}/WorldPosition", x=x, y=y, **angles)


def follow(shape, timing=None, mode="position", closed="false"):
    reference = tag("Timing", domainAbsoluteRelative=timing, scale=1, offset=0) if timing else tag("None")
    parts = (
        trajectory(shape, closed),
        tag("TimeReference", reference),
        tag("TrajectoryFollowingMode", followingMode=mode),
    )
    return tag("PrivateAction/RoutingAction/FollowTrajectoryAction", *parts)


def trajectory(shape, closed="false"):
    return tag("TrajectoryRef/Trajectory", tag("Shape", shape), name="t", closed=closed)


def polyline(*points):
    """Each point is x, y and perhaps a time."""
    return tag("Polyline", *(tag("Vertex", at(x, y), **({"time": t[0]} if t else {})) for x, y, *t in points))


def teleport(position):
    return tag("PrivateAction/TeleportAction", position)


def speed(target, shape="step", dimension="time", value=0):
    dynamics = tag("SpeedActionDynamics", dynamicsShape=shape, dynamicsDimension=dimension, value=value)
    goal = target if str(target).startswith("<") else tag("AbsoluteTargetSpeed", value=target)
    return tag("PrivateAction/LongitudinalAction/SpeedAction", dynamics, tag("SpeedActionTarget", goal))


def lane_change(target, shape="sinusoidal", dimension="time", value=2):
    dynamics = tag("LaneChangeActionDynamics", dynamicsShape=shape, dynamicsDimension=dimension, value=value)
    goal = target if isinstance(target, str) else tag("AbsoluteTargetLane", value=target)
    return tag("PrivateAction/LateralAction/LaneChangeAction", dynamics, tag("LaneChangeTarget", goal))


def start(s, metres_per_second=10, lane=-1):
    return teleport(in_lane(s, lane)) + speed(metres_per_second)


def by_value(test, delay=0, edge="none"):
    return tag("Condition", tag("ByValueCondition", test), name="c", delay=delay, conditionEdge=edge)


def at_time(value, rule="greaterOrEqual", **options):
    return by_value(tag("SimulationTimeCondition", value=value, rule=rule), **options)


def on_state(kind, name, state, **options):
    test = tag("StoryboardElementStateCondition", storyboardElementType=kind, storyboardElementRef=name, state=state)
    return by_value(test, **options)


def by_entity(test, *names, rule="any"):
    references = [tag("EntityRef", entityRef=name) for name in names or ["Ego"]]
    parts = tag("TriggeringEntities", *references, triggeringEntitiesRule=rule), tag("EntityCondition", test)
    return tag("Condition", tag("ByEntityCondition", *parts), name="c", delay=0, conditionEdge="none")


def event(action, *conditions, name="event", priority="parallel", runs=1):
    trigger = tag("StartTrigger/ConditionGroup", *conditions) if conditions else ""
    action = tag("Action", action, name=f"{name} action")
    return tag("Event", action, trigger, name=name, priority=priority, maximumExecutionCount=runs)


def act(*events, actor="Ego", stop="", runs=1):
    actors = tag("Actors", tag("EntityRef", entityRef=actor), selectTriggeringEntities="false")
    maneuver = tag("Maneuver", *events, name="maneuver")
    group = tag("ManeuverGroup", actors, maneuver, name="group", maximumExecutionCount=runs)
    return tag("Act", group, stop and tag("StopTrigger/ConditionGroup", stop), name="act")


def write_scenario(
    folder: Path, *acts, init=None, stop="", roads=None, head="", bodies=None, globals="", signals="", description=""
) -> Path:
    """`init` gives each entity's Init actions; by default Ego does 10 m/s from s = 100 on a straight road."""
    init = init or {"Ego": start(100)}
    write_map(folder, roads or road())
    objects = [tag("ScenarioObject", (bodies or {}).get(name, vehicle()), name=name) for name in init]
    privates = [tag("Private", actions, entityRef=name) for name, actions in init.items() if actions]
    storyboard = tag(
        "Storyboard",
        tag("Init/Actions", globals, *privates),
        tag("Story", *acts, name="story"),
        stop and tag("StopTrigger/ConditionGroup", stop),
    )
    parts = (
        tag("FileHeader", revMajor=1, revMinor=2, description=description),
        head,
        tag("RoadNetwork", tag("LogicFile", filepath="map.xodr"), signals),
    )
    path = folder / "scenario.xosc"
    path.write_text(tag("OpenSCENARIO", *parts, tag("Entities", *objects), storyboard), encoding="utf-8")
    return path


def play(folder: Path, *acts, **options) -> Player:
    return Player(write_scenario(folder, *acts, **options))


def state_at(player: Player, time_s: float, name: str = "Ego"):
    return player.play_to(time_s)[player.world.entities[name]]


def line_of(path: Path, text: str) -> int:
    lines = path.read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)
