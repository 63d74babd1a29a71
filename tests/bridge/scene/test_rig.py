import numpy as np
import pytest

from bridge.scene import Weather, load_rig
from generator.errors import InputError

CAMERA = "{name: Kühler, width: 640, height: 360, fov_deg: 90, position: [2, 0, 1], yaw_deg: 90, pitch_deg: 30}"


def rig_file(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "my rig.yaml"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("name", "cameras", "style"),
    [("nuscenes", 6, "nuscenes"), ("Waymo", 5, "waymo"), ("av2", 7, "av2"), ("front", 1, "nuscenes")],
)
def test_shipped_rigs(name, cameras, style):
    rig = load_rig(name)
    assert (len(rig.cameras), rig.style) == (cameras, style)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_camera_looks_where_its_file_says(tmp_path, encoding):
    (camera,) = load_rig(rig_file(tmp_path, f"style: nuScenes\r\ncameras:\r\n  - {CAMERA}\r\n", encoding)).cameras
    assert camera.name == "Kühler"
    np.testing.assert_allclose(camera.intrinsics, [[320, 0, 320], [0, 320, 180], [0, 0, 1]])
    right, _, forward, position = camera.ego_from_camera[:3].T
    np.testing.assert_allclose([right, forward, position], [(1, 0, 0), (0, 0.75**0.5, -0.5), (2, 0, 1)], atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"cameras: [{CAMERA.replace('yaw_deg', 'yaw')}]", r"cameras\.0\.yaw: unknown key"),
        (f"camera: [{CAMERA}]", "did you mean 'cameras'"),
        (f"cameras: [{CAMERA.replace('[2,', '[.nan,')}]", r"cameras\.0\.position\.0: .*finite"),
        (f"cameras: [{CAMERA.replace('Kühler', '../x')}]", "becomes a file name"),
        (f"cameras: [{CAMERA.replace('fov_deg: 90,', '')}]", "either fov_deg or focal_px"),
        (f"cameras: [{CAMERA}, {CAMERA.replace('K', 'k')}]", "two cameras are named"),
        (f"cameras: [{CAMERA}]\ncameras: []", "line 2: .*given twice"),
        ("cameras: [\n  {", "line 2: not valid YAML"),
        ("cameras: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("[" * 5000, "nested too deeply"),
        ("", "expected keys"),
    ],
    ids=range(11),
)
def test_a_bad_rig_names_the_file_and_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"my rig\.yaml: .*{message}"):
        load_rig(rig_file(tmp_path, text))


def test_an_unknown_rig_lists_the_known_ones():
    with pytest.raises(InputError, match=r"'kitti'.*av2, front, front3, nuscenes, waymo"):
        load_rig("kitti")


def test_presets_change_only_what_they_name(tmp_path):
    dusk = Weather(sun_elevation=0.01, sun_azimuth=1.0)
    assert dusk.edited("rain").sun_elevation == 0.01
    stormy_night = dusk.edited("Night, rain")
    assert stormy_night.sun_elevation < 0 < stormy_night.rain
    assert stormy_night.edited("clear").rain == 0
    (tmp_path / "a,b.yaml").write_text("visibility: 20")
    assert dusk.edited(tmp_path / "a,b.yaml") == Weather(sun_elevation=0.01, sun_azimuth=1.0, visibility=20)
