import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.scene.poses import quaternion_from_euler, rotation_matrices
from tests.bridge.sources.builders import cubic, lane, play, road, section, start, state_at, tag


@given(st.floats(0.002, 0.03), st.sampled_from([-2, -1, 1, 2]), st.floats(-10, 10), st.sampled_from(["RHT", "LHT"]))
def test_speed_holds_along_the_lane_not_the_reference_line(tmp_path_factory, curvature, lane_id, speed, rule):
    bend = road(shape=tag("arc", curvature=curvature), length=200, rule=rule)
    player = play(tmp_path_factory.mktemp("bend"), init={"Ego": start(100, speed, lane_id)}, roads=bend)
    radius = 1 / curvature - math.copysign(4 * abs(lane_id) - 2, lane_id)
    direction = 1 if (lane_id < 0) == (rule == "RHT") else -1
    angle = 100 * curvature + direction * 2 * speed / radius
    wanted = radius * math.sin(angle), 1 / curvature - radius * math.cos(angle)
    assert state_at(player, 2).place[:2] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("lane_id", [-1, 1])
def test_bodies_lie_on_a_banked_slope(tmp_path, lane_id):
    profiles = (
        tag("elevationProfile", cubic("elevation", 0, 0.1, s=0)),
        tag("lateralProfile", cubic("superelevation", 0.2, s=0)),
    )
    player = play(tmp_path, init={"Ego": start(100, lane=lane_id)}, roads=road(*profiles))
    place, surface = state_at(player, 1).place, player.world.network.roads["1"]
    origin = np.array(surface.point(50, 0))
    normal = np.cross(surface.point(51, 0) - origin, surface.point(50, 1) - origin)
    normal /= np.linalg.norm(normal)
    assert rotation_matrices(quaternion_from_euler(*place[3:6]))[:, 2] == pytest.approx(normal)
    assert (place[:3] - origin) @ normal == pytest.approx(0, abs=1e-9)


def test_the_straightest_way_through_a_junction_onto_a_reversed_road_and_its_end(tmp_path):
    def connection(id):
        return tag(
            "connection", '<laneLink from="-1" to="-1"/>', incomingRoad=1, connectingRoad=id, contactPoint="start"
        )

    onward = tag("link/successor", elementType="road", elementId=4, contactPoint="end")
    linked = section([], [lane(-1, tag("link/successor", id=1))])
    roads = (
        road(tag("link/successor", elementType="junction", elementId=9), length=110)
        + road(id=2, x=110, length=20, shape=tag("arc", curvature=-0.08), junction=9)
        + road(onward, id=3, x=110, length=20, lanes=linked, junction=9)
        + road(id=4, x=180, hdg=math.pi, length=50)
        + tag("junction", connection(2), connection(3), id=9)
    )
    player = play(tmp_path, roads=roads)
    place = state_at(player, 5).place
    assert (place.x, place.y, math.cos(place.heading), place.spot.lane) == pytest.approx((150, -2, 1, 1))
    end = state_at(player, 10)
    assert (end.place.x, end.speed) == pytest.approx((180, 0))
    assert "Ego stopped where its road ends." in player.world.notes


def test_a_lane_is_followed_by_its_link_when_ids_change(tmp_path):
    first = section([], [lane(-1, tag("link/successor", id=-2))])
    offsets = cubic("laneOffset", s=0) + cubic("laneOffset", 4, s=120)
    place = state_at(play(tmp_path, roads=road(lanes=offsets + first + section([], s=120))), 4).place
    assert (place.x, place.y, place.spot.lane) == pytest.approx((140, -2, -2))
