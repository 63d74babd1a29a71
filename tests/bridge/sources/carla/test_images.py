"""`simreal record --save-images`. The server paints each image with its frame number and its camera's id."""

import carla
import imageio.v2 as imageio
import numpy as np
import pytest
from PIL import Image

import bridge
from bridge.scene import load_rig
from bridge.sources.footage import read_reference_frames
from tests.bridge.sources.carla.support import MIRROR, camera, hero, record, recorder, result, transform, worst_error_m
from tests.carla_server import ImageFaults, Script, Server
from tests.carla_server.world import FIRST_FRAME


def painted(file):
    """The frame number and the camera's id."""
    with Image.open(file) as image:
        red, green, blue = image.getpixel((0, 0))
    return red * 256 + green, blue


def saved(out, name):
    return {int(file.stem): painted(file) for file in (out / "images" / name).iterdir()}


def test_late_dropped_and_out_of_order_images_are_joined_by_frame(tmp_path):
    faults = ImageFaults(dropped=(1, 2, 3, 9, 10), delays={6: 7, 7: 3, 8: 1, 15: 2, 22: 5})
    script = Script([hero(), camera(2, "front"), camera(3, "rear", (-1, 0, 1.6, 0, 180, 0))], images=faults)
    options = ("--save-images", "--seconds", 1, "--fps", 20)
    with Server(script) as server, recorder(server.port, tmp_path, *options) as command:
        command.await_line("Attached")
        server.advance(1)
        server.call("test_await_call", "get_sensor_token", 3)
        server.advance(40)
        assert command.finish() == 0
        history = server.history()
    scene, run = result(tmp_path)
    assert scene.source_frame.tolist() == list(range(FIRST_FRAME + 4, FIRST_FRAME + 24))
    assert worst_error_m(scene, history) < 0.01
    for name, actor_id in (("front", 2), ("rear", 3)):
        assert saved(tmp_path, name) == {i: (scene.source_frame[i], actor_id) for i in range(20) if i not in (5, 6)}
    assert run["missing_images"] == {"front": [5, 6], "rear": [5, 6]}
    assert "4 of 40 images never came" in command.output
    reference, _ = read_reference_frames(tmp_path / "reference", scene.rig, (32, 16))
    assert reference[0, :, 0, 0].tolist() == [[*divmod(FIRST_FRAME + 4, 256), actor_id] for actor_id in (2, 3)]


def test_the_images_are_also_videos_laid_out_like_a_preview(tmp_path):
    actors = [hero(), camera(100, "front"), camera(200, "rear", (-1, 0, 1.6, 0, 180, 0))]
    with Server(Script(actors, images=ImageFaults(dropped=range(8, 1000)))) as server:
        assert record(server.port, tmp_path / "out", "--tick", "--save-images", "--seconds", 0.5)[0] == 0
    bridge.convert(tmp_path / "out", tmp_path / "preview", to="preview")
    theirs, ours = (np.array(imageio.mimread(tmp_path / name / "surround.mp4")) for name in ("out", "preview"))
    assert theirs.shape == ours.shape
    scene, run = result(tmp_path / "out")
    assert run["missing_images"]["front"][-1] == scene.frames - 1
    for row, actor_id in ((100, 100), (350, 200)):
        expected = [(*divmod(scene.source_frame[0], 256), actor_id), (0, 0, 0)]
        np.testing.assert_allclose(theirs[[0, -1], row, 200], expected, atol=4)
    assert sorted(file.name for file in (tmp_path / "out/video").iterdir()) == ["front.mp4", "rear.mp4"]


def test_at_variable_steps_frames_are_whole_ticks_so_that_labels_fit_images(tmp_path):
    with Server(Script([hero(), camera(2)], synchronous=False, step_s=None, free_run_hz=50)) as server:
        assert record(server.port, tmp_path, "--save-images", "--seconds", 1)[0] == 0
        history = server.history()
    scene, _ = result(tmp_path)
    assert worst_error_m(scene, history) < 0.01
    assert saved(tmp_path, "front") == {i: (scene.source_frame[i], 2) for i in range(10)}
    assert np.abs(scene.time_s - np.arange(10) / 10).max() < 0.043
    out = tmp_path / "rendered"
    run = bridge.render(tmp_path, out, model="draft", reference=tmp_path / "reference", seconds=0.3)
    assert str(tmp_path / "reference/front.png") in run["inputs"]
    assert (out / "video/front.mp4").is_file()


@pytest.mark.parametrize("rig", ["av2", None])
def test_an_owner_mounts_the_rig(tmp_path, rig):
    with Server(Script([hero()])) as server:
        options = ("--tick", "--save-images", "--seconds", 0.1, *(("--rig", rig) if rig else ()))
        assert record(server.port, tmp_path, *options)[0] == 0
        history, actors = server.history(), server.state()["actors"]
    assert actors == [1]
    scene, run = result(tmp_path)
    wanted = load_rig(rig or "nuscenes")
    assert (run["missing_images"], scene.rig.style) == ({}, wanted.style)
    np.testing.assert_allclose(scene.rig.ego_from_cameras(), wanted.ego_from_cameras(), atol=1e-4)
    for one, asked in zip(scene.rig.cameras, wanted.cameras, strict=True):
        assert (one.name, one.intrinsics[0, 0]) == (asked.name, pytest.approx(asked.intrinsics[0, 0]))
        frame, blue = painted(tmp_path / "reference" / f"{one.name}.png")
        (pose,) = (pose for actor_id, (pose, _) in history[frame][1].items() if actor_id % 256 == blue)
        point = transform(pose).transform(carla.Location(10, 2, 1))
        ours = scene.world_from_ego(0) @ one.ego_from_camera @ [2, -1, 10, 1]
        np.testing.assert_allclose(ours[:3] * MIRROR, [point.x, point.y, point.z], atol=1e-3)


def test_labels_are_kept_when_no_image_ever_comes(tmp_path):
    script = Script([hero(), camera(2)], images=ImageFaults(dropped=range(1000)))
    with Server(script) as server:
        status, output = record(server.port, tmp_path, "--tick", "--save-images", "--seconds", 0.5)
    assert status == 0
    assert "5 of 5 images never came" in output
    assert "no reference frames" in output
    assert result(tmp_path)[0].frames == 5


def test_images_are_refused_when_rendering_is_off(tmp_path):
    with Server(Script([hero(), camera(2)], no_rendering=True)) as server:
        status, output = record(server.port, tmp_path, "--save-images")
    assert status == 2
    assert "rendering is off" in output
