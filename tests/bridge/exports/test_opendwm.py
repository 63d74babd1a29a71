import json

import numpy as np
import pytest
from PIL import Image

import bridge
from bridge.batch.merge import merge_exports
from bridge.sources.datasets import dataset_kind
from tests.bridge.exports.support import SIZE, grey, rendered, street

FRONT = [[0, 0, 1, 1.7], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]]
NUSCENES_LENS = [[1266.4, 0, 816.3], [0, 1266.4, 491.5], [0, 0, 1]]
PROMPT = "daytime. Clear sky. urban street. A white car waits."


def authors_package(folder, edit=lambda frames: None, encoding="utf-8", **view):
    """As their exporter writes it: small pictures, nuScenes' intrinsics, and a photograph for the first frame only."""
    frames = {}
    for number in reversed(range(12)):
        info = {"extrin": FRONT, "intrin": NUSCENES_LENS, "image_description": PROMPT, "rgb": None}
        for kind, color in [("3dbox", (number, 0, 0)), ("hdmap", (0, number, 0)), ("rgb", "white")][: 3 - bool(number)]:
            info[kind] = f"CAM_FRONT/{kind}/{number / 10}.png"
            (folder / info[kind]).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (56, 32), color).save(folder / info[kind])
        pose = [[1, 0, 0, 400 + number], [0, 1, 0, 1100], [0, 0, 1, 0], [0, 0, 0, 1]]
        frames[number] = {"camera_infos": {"CAM_FRONT": info | view}, "timestamp": 3 + number / 10, "ego_pose": pose}
    edit(frames)
    (folder / "data.json").write_text(json.dumps(frames, indent=4), encoding)
    return folder


def test_the_package_has_the_video_the_prompts_and_intrinsics_of_its_size(tmp_path):
    scene = street(5, "front3")
    bridge.convert(rendered(scene, tmp_path / "run", flagged=[1]), tmp_path / "out", to="opendwm", skip_flagged=True)
    folder = tmp_path / "out/opendwm"
    package = json.loads((folder / "data.json").read_text())
    assert [(key, frame["timestamp"], frame["ego_pose"][0][3]) for key, frame in package.items()][4] == ("4", 0.4, 2.0)
    views = [frame["camera_infos"]["CAM_FRONT"] for frame in package.values()]
    assert [view["image_description"] for view in views] == ["early."] * 3 + ["CAM_FRONT."] * 2
    assert views[1]["rgb"] is None and abs(np.mean(Image.open(folder / views[2]["rgb"])) - grey(2, 1)) < 3
    assert [row[2] for row in views[0]["intrin"]] == [48, 32, 1]
    assert {Image.open(file).size for file in folder.rglob("*.png")} == {SIZE}

    bridge.convert(folder, tmp_path / "stored")
    ours, back = bridge.project(scene, SIZE), bridge.project(bridge.load(tmp_path / "stored"), SIZE)
    assert ours.layout[:, :, :3].any() and ours.layout[:, :, 3:].any() and np.array_equal(back.layout, ours.layout)
    for part in ("intrinsics", "image_sizes", "ego_from_camera", "world_from_ego"):
        np.testing.assert_allclose(getattr(back, part), getattr(ours, part), atol=1e-9)
    assert back.prompts[4][1] == "CAM_FRONT." and back.cameras_known

    merge_exports("opendwm", [tmp_path / "out"], tmp_path / "all")
    assert bridge.load(tmp_path / "all", scene="out").frames == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_authors_layout(tmp_path, encoding):
    scene = bridge.load(authors_package(tmp_path / "a b", encoding=encoding) / "data.json")
    conditions = bridge.project(scene, (56, 32))
    assert conditions.intrinsics[0, :2, 2] == pytest.approx([816.3 / 1600, 491.5 / 900])
    assert conditions.layout[:, 0, :, 0, 0].tolist() == [[n, 0, 0, 0, n, 0] for n in range(12)]
    assert conditions.world_from_ego[:, 0, 0, 3] == pytest.approx(400 + np.arange(12))
    assert conditions.prompts[3] == (PROMPT,) and scene.captures.has_picture[:, 0].tolist() == [True] + [False] * 11
    assert set(scene.origin.absent) == {"boxes", "map", "lidar"}


def test_options_change_a_packages_prompts_and_rate(tmp_path):
    folder = authors_package(tmp_path)
    night = bridge.project(bridge.load(folder, weather="night", fps=5), (56, 32))
    assert night.prompts[0] == ("night. Clear sky. urban street. A white car waits.",)
    assert night.layout[:, 0, 0, 0, 0].tolist() == [0, 2, 4, 6, 8, 10]
    assert bridge.project(bridge.load(folder), (56, 32), "a desert").prompts[0] == ("a desert.",)


@pytest.mark.parametrize(
    ("lens", "size"),
    [([[40, 0, 28], [0, 40, 16], [0, 0, 1]], (56, 32)), ([[700, 0, 960], [0, 700, 540], [0, 0, 1]], (1920, 1080))],
)
def test_the_size_of_the_intrinsics_is_estimated(tmp_path, lens, size):
    (camera,) = bridge.load(authors_package(tmp_path, intrin=lens)).rig.cameras
    assert (camera.width, camera.height) == size


def test_a_package_of_prompts_alone(tmp_path):
    def no_poses(frames):
        for frame in frames.values():
            frame["ego_pose"] = None

    folder = authors_package(tmp_path, no_poses, **dict.fromkeys(("intrin", "extrin", "rgb", "3dbox", "hdmap")))
    conditions = bridge.project(bridge.load(folder), (56, 32))
    assert not conditions.cameras_known and not conditions.layout.any() and conditions.prompts[0] == (PROMPT,)


def view(frames, number):
    return frames[number]["camera_infos"]["CAM_FRONT"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda frames: view(frames, 4).update(hdmap="../other.png"),
            "4.camera_infos.CAM_FRONT.hdmap: must be a path inside",
        ),
        (lambda frames: view(frames, 4).update(hdmap="/other.png"), "must be a path inside"),
        (lambda frames: view(frames, 4).update(hdmap="gone.png"), "gone.png, which is not there"),
        (lambda frames: view(frames, 2).update(extrin=np.ones((4, 4)).tolist()), "extrin: is not a rotation"),
        (lambda frames: view(frames, 2).update(intrin=None), "frame 2: CAM_FRONT changes"),
        (lambda frames: frames[5].update(timestamp=0), "frame 5: its timestamp 0"),
        (lambda frames: frames[5].update(ego_pose=None), "all frames or in none"),
        (lambda frames: frames[5].update(camera_infos={"../x": {}}), "becomes a file name"),
        (lambda frames: [frames.pop(n) for n in (1, 2, 3)], "no frame near 0.1 s"),
    ],
)
def test_a_bad_package_is_refused_with_the_place(tmp_path, edit, message):
    with pytest.raises(bridge.InputError, match=f"data.json: .*{message}"):
        bridge.load(authors_package(tmp_path, edit))


def test_another_data_json_is_no_package(tmp_path):
    (tmp_path / "data.json").write_text('{"title": "holiday"}')
    assert dataset_kind(tmp_path) is None
