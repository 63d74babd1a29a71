import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bridge.scene.poses import quaternion_from_euler, rotation_matrices
from tests.bridge.builders import box, boxes_of

angle = st.floats(-7, 7)


@given(angle, angle, angle)
def test_euler_angles_agree_with_scipy(yaw, pitch, roll):
    expected = Rotation.from_euler("ZYX", [yaw, pitch, roll]).as_matrix()
    np.testing.assert_allclose(rotation_matrices(quaternion_from_euler(yaw, pitch, roll)), expected, atol=1e-12)


def test_corners_are_numbered_front_left_top():
    corners = boxes_of([box(10, 20, yaw=np.pi / 2, size=(4, 2, 1.5))]).corners()[0]
    np.testing.assert_allclose(corners[[0, 6, 5]], [(11, 18, 0), (9, 22, 0), (11, 22, 1.5)], atol=1e-12)
