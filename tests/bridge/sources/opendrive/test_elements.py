import math

import numpy as np
import pytest
import shapely

from bridge.scene.model import MAP_RANGE_M
from bridge.sources.opendrive import read_road_network, vector_map
from tests.bridge.sources.builders import cubic, lane, network, road, section, tag
from tests.bridge.sources.references import rows


def of_kind(elements, kind):
    return [element for element in elements if element.kind == kind]


def lines(elements, kind):
    return shapely.MultiLineString([element.points for element in of_kind(elements, kind)])


def drivable(elements):
    rings = of_kind(elements, "drivable_area")
    outer, holes = ([shapely.Polygon(e.points) for e in rings if e.subtype == name] for name in ("", "hole"))
    return shapely.union_all(outer).difference(shapely.union_all(holes))


def test_a_straight_road_is_few_points_and_its_markings_are_whole(tmp_path):
    def lanes(s):
        marks = tag("roadMark", sOffset=0, type="broken"), tag("roadMark", sOffset=450, type="none")
        right = [lane(-1, *marks[: 1 + bool(s)]), lane(-2, tag("roadMark", sOffset=0, type="curb"), type="sidewalk")]
        return section([lane(1)], right, tag("roadMark", sOffset=0, type="solid solid", color="yellow"), s)

    elements = vector_map(network(tmp_path, road(lanes=lanes(0) + lanes(500))))
    outlines = [(e.subtype, len(e.points), e.second_side) for e in of_kind(elements, "lane")]
    assert outlines == [("sidewalk", 5, 2), ("driving", 5, 2), ("driving", 5, 2)] * 2
    assert {e.subtype: e.points.round(3).tolist() for e in of_kind(elements, "marking")} == {
        "broken": [[0, -4, 0], [950, -4, 0]],
        "solid solid yellow": [[0, 0, 0], [1000, 0, 0]],
    }
    assert drivable(elements).symmetric_difference(shapely.box(0, -4, 1000, 4)).area < 1e-3


def test_edges_follow_a_crest_on_a_straight_road(tmp_path):
    crest = tag("elevationProfile", cubic("elevation", 0, 0.2, -0.002, s=0))
    (edge,) = of_kind(vector_map(network(tmp_path, road(crest, length=100))), "road_edge")
    x, _, z = np.linspace(edge.points[:-1], edge.points[1:], 5).reshape(-1, 3).T
    assert np.abs(z - (0.2 * x - 0.002 * x * x)).max() < 0.02
    assert z.max() == pytest.approx(5, abs=0.02)


def test_a_road_that_crosses_over_itself_keeps_both_levels(tmp_path):
    climb = tag("elevationProfile", cubic("elevation", 0, 0.02, s=0))
    length = 1.25 * math.tau * 50
    elements = vector_map(network(tmp_path, road(climb, shape=tag("arc", curvature=0.02), length=length)))
    areas = [shapely.Polygon(element.points) for element in of_kind(elements, "drivable_area")]
    assert sum(area.area for area in areas) == pytest.approx(16 * length, rel=2e-3)
    # Two sides and two ends: no edge where the levels meet.
    assert lines(elements, "road_edge").length == pytest.approx(2 * length + 32, abs=1)


def test_a_crack_at_a_joint_is_closed_and_a_median_is_not(tmp_path):
    lanes = section([lane(2), lane(1, type="median", width=1)], [lane(-1)])
    elements = vector_map(network(tmp_path, road(length=50, lanes=lanes), road(id=2, x=50.05, length=50, lanes=lanes)))
    assert len(of_kind(elements, "drivable_area")) == 2
    assert drivable(elements).area == pytest.approx(8 * 100.05, abs=0.01)


def test_only_traffic_lanes_in_junctions_are_connectors(tmp_path):
    found = network(tmp_path, road(junction=4, lanes=section([], [lane(-1), lane(-2, type="sidewalk")])))
    assert [element.subtype for element in of_kind(vector_map(found), "lane")] == ["sidewalk", "connector"]


def test_cropping_cuts_only_out_of_range(tmp_path):
    found = network(tmp_path, road(length=10_000))
    points = np.concatenate([e.points for e in vector_map(found, np.array([[5000.0, 0, 0], [5100, 0, 0]]))])
    assert (np.abs(points[:, 0] - 5050) > 50 + MAP_RANGE_M).all()
    assert (np.abs(points[:, 0] - 5050) < 400).all()
    assert vector_map(found, np.array([[0.0, 9000, 0]])) == ()


def test_a_lane_that_closes_and_opens_again_is_two_valid_outlines(tmp_path):
    widths = cubic("width", 4, -0.2, sOffset=0), cubic("width", sOffset=20), cubic("width", 0, 0.1, sOffset=60)
    lanes, climb = (
        section([], [lane(-1, *widths, width=None)]),
        tag("elevationProfile", cubic("elevation", 0, 0.1, s=0)),
    )
    found = of_kind(vector_map(network(tmp_path, road(climb, length=100, lanes=lanes))), "lane")
    sides = sorted([part.round(6).tolist() for part in np.split(e.points[:-1], [e.second_side])] for e in found)
    assert sides == [
        [[[0, -4, 0], [20, 0, 2]], [[20, 0, 2], [0, 0, 0]]],
        [[[60, 0, 6], [100, -4, 10]], [[100, 0, 10], [60, 0, 6]]],
    ]


def test_outlines_pass_through_the_reference_points(samples):
    folder = samples / "data/opendrive"
    for row in rows(folder / "index.csv"):
        outlines = [e.points for e in of_kind(vector_map(read_road_network(folder / row["map"])), "lane")]
        assert all(shapely.Polygon(points).is_valid for points in outlines), row["map"]
        segments = shapely.linestrings(np.concatenate([np.stack([p[:-1], p[1:]], axis=1) for p in outlines]))
        # The centre line of a section with no lanes is on no outline.
        points = [(float(r["x"]), float(r["y"])) for r in rows(folder / row["expected"]) if r["lane"] != "0"]
        found, _ = shapely.STRtree(segments).query(shapely.points(points), "dwithin", 0.02)
        assert len(set(found)) == len(points), row["map"]


@pytest.mark.parametrize("town", ["Town01", "Town03", "Town10HD"])
def test_towns_are_paved_wherever_carla_drives_and_crop_cleanly(samples, town):
    carla = pytest.importorskip("carla")
    path = samples / f"data/opendrive/maps/{town}.xodr"
    found = read_road_network(path)
    elements = vector_map(found)
    locations = [w.transform.location for w in carla.Map(town, path.read_text()).generate_waypoints(2.0)]
    ground = np.array([(p.x, -p.y, p.z) for p in locations if abs(p.z) < 0.5])
    rings = [(e.subtype, shapely.Polygon(e.points)) for e in of_kind(elements, "drivable_area")]
    depth = sum(
        -shapely.contains_xy(ring.buffer(-0.02), *ground[:, :2].T).astype(int)
        if subtype
        else shapely.contains_xy(ring.buffer(0.02), *ground[:, :2].T)
        for subtype, ring in rings
    )
    assert (depth > 0).all()
    assert min(ring.area for subtype, ring in rings if subtype == "hole") > 5

    in_range = shapely.Point(ground[0]).buffer(MAP_RANGE_M)
    whole, cropped = (lines(e, "road_edge").intersection(in_range) for e in (elements, vector_map(found, ground[:1])))
    assert cropped.difference(whole.buffer(0.05)).length < 0.5
    assert whole.difference(cropped.buffer(0.05)).length < 0.5
