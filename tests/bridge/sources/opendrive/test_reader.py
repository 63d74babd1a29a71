import math

import numpy as np
import pytest

from bridge.sources.opendrive import read_road_network, vector_map
from generator.errors import InputError
from tests.bridge.sources.builders import cubic, lane, line_of, network, road, section, tag, write_map
from tests.bridge.sources.references import map_error_m, rows


def test_all_sample_maps_are_within_2_cm(samples):
    folder = samples / "data/opendrive"
    index = rows(folder / "index.csv")
    errors = {r["map"]: map_error_m(read_road_network(folder / r["map"]), folder / r["expected"]) for r in index}
    assert len(errors) == 62
    assert {name: error for name, error in errors.items() if error > 0.02} == {}


def test_borders_are_measured_from_the_reference_line(tmp_path):
    left = [lane(2, width=2), lane(1, cubic("border", 3, 0.1, sOffset=0), width=None)]
    right = [lane(-1, cubic("border", -3, sOffset=0), cubic("border", -3, 0, -0.01, sOffset=10), width=None)]
    found = network(tmp_path, road(lanes=section() + section(left, right, s=100))).roads["1"]
    assert found.section_at(120).borders(120) == pytest.approx({-1: -4, 0: 0, 1: 5, 2: 7})


def test_level_lanes_crossfall_and_shape(tmp_path):
    lanes = section(left=[lane(2, level="true"), lane(1)])
    banked = road(tag("lateralProfile", cubic("superelevation", math.pi / 6, s=0)), lanes=lanes)
    crowned = road(tag("lateralProfile", cubic("crossfall", math.atan(0.02), s=0, side="both")), id=2)
    shaped = road(tag("lateralProfile", cubic("shape", 0, 0.1, s=0, t=-8), cubic("shape", s=100, t=-8)), id=3)
    roads = network(tmp_path, banked, crowned, shaped).roads
    assert roads["1"].point(10, 8) == pytest.approx((10, 2 * math.sqrt(3) + 4, 2))
    assert roads["1"].point(10, -8) == pytest.approx((10, -4 * math.sqrt(3), -4))
    assert [roads["2"].point(10, t)[2] for t in (-5, 5)] == pytest.approx([-0.1, -0.1])
    assert roads["3"].point(25, 2)[2] == pytest.approx(0.75)


def test_header_offset_shifts_and_then_turns(tmp_path):
    found = network(tmp_path, tag("header/offset", x=10, y=0, z=3, hdg=math.pi / 2), road())
    assert found.roads["1"].point(5, 1) == pytest.approx((-1, 15, 3))


def test_signals_and_crosswalks(tmp_path):
    signal = tag("signals/signal", id=7, s=20, t=-9, zOffset=2, orientation="+", dynamic="yes", hOffset=0.1)
    crosswalk = tag("objects/object", type="crosswalk", s=30, t=0, length=4, width=16)
    found = network(tmp_path, road(signal, crosswalk, hdg=math.pi / 2))
    (light,), (outline,) = found.signals, found.crosswalks
    assert (*light.position, light.heading, light.dynamic) == pytest.approx((9, 20, 2, 0.1 - math.pi / 2, True))
    assert np.allclose(outline, [[-8, 32, 0], [-8, 28, 0], [8, 28, 0], [8, 32, 0], [-8, 32, 0]])


def test_a_link_to_a_missing_road_is_reported(tmp_path):
    link = tag("link/successor", elementType="road", elementId=9, contactPoint="start")
    (repair,) = network(tmp_path, road(link)).repairs
    assert "there is no road '9'" in repair


@pytest.mark.parametrize(
    ("text", "culprit", "cause"),
    [
        (road(x="nan"), "<geometry", 'x="nan" is not a number'),
        (road(length=1e9), "<road", "is not a number from 0 to 200000"),
        (road(shape="<curve/>"), "<geometry", "exactly one of"),
        (road(lanes=section(right=[lane(-2)])), "<laneSection", "must be numbered"),
        (road(lanes=section(right=[lane(-1, width=None)])), 'id="-1"', "neither <width> nor <border>"),
        (road() + road(rule="LHT"), "LHT", "already used"),
        (road(lanes=section(right=[lane(-1, width=1e9)])), "<road", "over the limit"),
        (
            road().replace("</planView>", tag("geometry", "<line/>", s=5, x=9e7, y=0, hdg=0, length=9) + "</planView>"),
            "<road",
            "jumps",
        ),
        (road(shape=tag("arc", curvature=1e5)), "<road", "bends too sharply"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_nonsense_is_refused_with_its_line(tmp_path, text, culprit, cause):
    path = write_map(tmp_path, text)
    with pytest.raises(InputError, match=f"map.xodr: line {line_of(path, culprit)}: .*{cause}"):
        vector_map(read_road_network(path))
