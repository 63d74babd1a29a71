import math

import pytest

from bridge.sources.opendrive import read_road_network
from tests.scenarios.measures import LIBRARY


def middle(end, lane):
    return end.road.point(end.s, end.section.centre(lane, end.s))


@pytest.mark.parametrize(("name", "lanes"), [("crossroads", 4 * 5), ("country_road", 2 * 2 + 2)])
def test_every_lane_of_a_junction_meets_a_lane_of_its_kind_at_both_ends(name, lanes):
    network = read_road_network(LIBRARY / "maps" / f"{name}.xodr")
    assert not network.repairs
    joints = [
        (here, there)
        for here, others in network.links.lanes.items()
        for there in others
        if int(here[0].road.id) > 10  # the connecting roads
    ]
    assert len({here for here, _ in joints}) == len(joints) == 2 * lanes
    for (end, lane), (other_end, other_lane) in joints:
        assert math.dist(middle(end, lane), middle(other_end, other_lane)) < 1e-5
        assert end.section.lanes[lane].type == other_end.section.lanes[other_lane].type
        turn = end.road.plan.at(end.s)[2] - other_end.road.plan.at(other_end.s)[2]
        assert math.sin(turn) == pytest.approx(0, abs=1e-6)
