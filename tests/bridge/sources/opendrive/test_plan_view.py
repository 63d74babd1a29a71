import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from tests.bridge.sources.builders import cubic, network, road, tag

curvatures = st.floats(-0.1, 0.1)


@given(curvatures, curvatures, st.floats(1, 150), st.floats(0, 1), st.floats(-3, 3))
def test_spiral_is_the_integral_of_its_heading(tmp_path_factory, first, last, length, share, hdg):
    shape = tag("spiral", curvStart=first, curvEnd=last)
    plan = network(tmp_path_factory.mktemp("map"), road(shape=shape, length=length, x=5, y=-7, hdg=hdg)).roads["1"].plan

    def heading(s):
        return hdg + first * s + (last - first) * s * s / (2 * length)

    s = share * length
    dx, dy = (quad(lambda u, f=f: f(heading(u)), 0, s, limit=200)[0] for f in (math.cos, math.sin))
    assert plan.at(s)[:3] == pytest.approx((5 + dx, -7 + dy, heading(s)), abs=1e-3)


@given(st.floats(-0.02, 0.02), st.floats(0, 100), st.floats(-15, 15), st.floats(-0.5, 0.5), st.floats(-0.1, 0.1))
def test_projection_undoes_placement(tmp_path_factory, curvature, s, t, roll, slope):
    profiles = tag("lateralProfile", cubic("superelevation", roll, s=0)) + tag(
        "elevationProfile", cubic("elevation", 0, slope, s=0)
    )
    text = road(profiles, shape=tag("arc", curvature=curvature), length=120)
    found = network(tmp_path_factory.mktemp("map"), text).roads["1"]
    assert found.project(*found.point(s + 10, t)[:2], s + 5) == pytest.approx((s + 10, t), abs=2e-3)


@pytest.mark.parametrize("u", [0, 7, 20])
@pytest.mark.parametrize(
    "shape",
    [cubic("poly3", c=0.05), tag("paramPoly3", aU=0, bU=20, cU=0, dU=0, aV=0, bV=0, cV=20, dV=0, pRange="normalized")],
    ids=["poly3", "paramPoly3"],
)
def test_s_is_arc_length_on_a_parabola(tmp_path, shape, u):
    def arc_length(u):  # Of v = u^2 / 20.
        return 5 * (u / 10 * math.hypot(1, u / 10) + math.asinh(u / 10))

    plan = network(tmp_path, road(shape=shape, length=arc_length(20), hdg=math.pi / 2)).roads["1"].plan
    assert np.allclose(plan.at(arc_length(u))[:3], (-u * u / 20, u, math.pi / 2 + math.atan(u / 10)), atol=1e-3)
