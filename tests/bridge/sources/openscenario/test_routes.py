import math

import pytest

from bridge.sources.openscenario import Player
from tests.bridge.sources.builders import (
    at,
    cubic,
    in_lane,
    lane,
    play,
    road,
    section,
    speed,
    start,
    state_at,
    tag,
    teleport,
    write_scenario,
)


def fork():
    """Road 1 ends at x = 110. Road 3 goes straight on; road 2 turns right, with radius 12, into road 4."""

    def connection(id):
        return tag(
            "connection", '<laneLink from="-1" to="-1"/>', incomingRoad=1, connectingRoad=id, contactPoint="start"
        )

    onward = tag("link/successor", elementType="road", elementId=4, contactPoint="start")
    linked = section([], [lane(-1, tag("link/successor", id=-1))])
    return (
        road(tag("link/successor", elementType="junction", elementId=9), length=110)
        + road(onward, id=2, x=110, length=6 * math.pi, shape=tag("arc", curvature=-1 / 12), lanes=linked, junction=9)
        + road(id=3, x=110, length=200, junction=9)
        + road(id=4, x=122, y=-12, hdg=-math.pi / 2, length=100)
        + tag("junction", connection(2), connection(3), id=9)
    )


def route(*positions):
    return tag("Route", *(tag("Waypoint", p, routeStrategy="shortest") for p in positions), name="r", closed="false")


def routing(action, *inside):
    return tag(f"PrivateAction/RoutingAction/{action}", *inside)


RIGHT = route(in_lane(50), in_lane(80, road=4))


@pytest.mark.parametrize(
    "action", [routing("AssignRouteAction", RIGHT), routing("AcquirePositionAction", in_lane(80, road=4))]
)
def test_a_route_turns_off_where_the_straightest_way_does_not(tmp_path, action):
    player = play(tmp_path, roads=fork(), init={"Ego": start(100) + action, "Other": start(90)})
    assert state_at(player, 3 + math.pi / 2).place[:2] == pytest.approx((120, -32), abs=1e-3)
    assert state_at(player, 5, "Other").place[:2] == pytest.approx((140, -2))


def test_a_position_on_a_route_counts_along_the_reference_lines(tmp_path):
    inner = tag("InRoutePosition/FromLaneCoordinates", pathS=60 + 6 * math.pi + 10, laneId=-2, laneOffset=0.5)
    position = tag("Position/RoutePosition", tag("RouteRef", RIGHT), inner)
    place = state_at(play(tmp_path, roads=fork(), init={"Ego": teleport(position)}), 0).place
    assert (place.x, place.y, place.heading) == pytest.approx((116.5, -22, -math.pi / 2))


def test_a_route_that_no_lanes_allow_is_reported(tmp_path):
    action = routing("AssignRouteAction", route(in_lane(5, road=4), in_lane(5, road=3)))
    assert "no lanes lead from road 4 to road 3" in "".join(
        play(tmp_path, roads=fork(), init={"Ego": start(0) + action}).world.repairs
    )


def test_random_routes_differ_between_entities_and_not_between_runs(tmp_path):
    init = {f"Car{index}": start(100) + routing("RandomRouteAction") for index in range(12)}
    path = write_scenario(tmp_path, roads=fork(), init=init)
    first, second = ([state.place.spot.road.id for state in Player(path).play_to(5).values()] for _ in range(2))
    assert first == second
    assert set(first) == {"3", "4"}


def test_a_lane_that_tapers_away_hands_over_to_its_neighbour(tmp_path):
    tapering = lane(-2, cubic("width", 4, -0.02, sOffset=0), width=None)
    roads = road(lanes=section([], [lane(-1), tapering]) + section([], [lane(-1)], s=200))
    assert state_at(play(tmp_path, roads=roads, init={"Ego": start(180, lane=-2)}), 3).place[:2] == pytest.approx(
        (210, -2)
    )


def test_a_world_position_moves_with_the_maps_offset(tmp_path):
    roads = tag("header/offset", x=1000, y=0, z=5, hdg=math.pi / 2) + road()
    place = state_at(play(tmp_path, roads=roads, init={"Ego": teleport(at(100, -2)) + speed(10)}), 1).place
    assert place[:4] == pytest.approx((2, 1110, 5, math.pi / 2))
