"""A drive whose geometry is known by hand, and output folders whose video shows its frames' numbers."""

import json
from dataclasses import replace

import numpy as np

from bridge.cli import main
from bridge.exports.video import RigVideos
from bridge.jobs.output import output_folder
from bridge.scene import Poses
from bridge.scene.folder import write_scene
from bridge.scene.poses import compose, quaternion_from_euler, transform_points
from tests.bridge.builders import box, element, rectangle, scene_of

SCRIPT, FORMULA = "<script>alert(1)</script>/../..", "=cmd()"
SIZE = (96, 64)


def simreal(*arguments):
    return main([str(argument) for argument in arguments])


def street(frames=12, rig="front", fps=10.0):
    """The ego drives at 5 m/s behind a truck that swerves. A child stands beyond the truck, and a car follows."""
    rows = []
    for frame in range(frames):
        x = 5 * frame / fps
        rows += [
            box(x + 1.4, 0, track="ego", is_ego=True, frame=frame),
            box(
                x + 15,
                0.2 * np.sin(frame),
                yaw=0.05 * np.sin(frame),
                size=(6, 2.5, 3),
                category="truck",
                track=SCRIPT,
                frame=frame,
            ),
            box(30, 0, size=(0.4, 0.4, 1.1), category="pedestrian", track="Child", frame=frame),
            box(25, -7, track=FORMULA, frame=frame),
            box(18, 5, size=(0.4, 0.4, 0.7), category="other", track="cone 1", frame=frame),
        ]
        rows += [box(x - 12, 0, track="follower", frame=frame)] * (frame not in (2, 3, 5))
    road = (
        rectangle("lane", -50, 80, -1.75, 1.75, "driving", second_side=2),
        rectangle("drivable_area", -50, 80, -9, 6),
        rectangle("drivable_area", 40, 50, 2.5, 4.5, "hole"),
        rectangle("crosswalk", 28, 32, -9, 6),
        element("marking", [(-50, 1.75), (80, 1.75)], "broken yellow", closed=False),
        element("marking", [(-50, 6), (80, 6)], "curb", closed=False),
        element("road_edge", [(-50, -9), (80, -9)], closed=False),
    )
    return scene_of(rows, road, frames=frames, fps=fps, speed=5, rig=rig)


def placed(scene, position, yaw):
    """The same scene elsewhere in the world."""

    def moved(poses):
        return compose(Poses(np.tile(position, (len(poses), 1)), quaternion_from_euler([yaw] * len(poses))), poses)

    matrix = Poses(np.array([position]), quaternion_from_euler([yaw])).matrices()[0]
    elements = tuple(replace(one, points=transform_points(matrix, one.points)) for one in scene.map)
    return replace(scene, ego=moved(scene.ego), boxes=replace(scene.boxes, pose=moved(scene.boxes.pose)), map=elements)


def stored(scene, folder):
    write_scene(scene, folder)
    return folder


def grey(frame, view=0):
    return 20 + 12 * frame + 4 * view


def rendered(scene, folder, flagged=None, shade=0):
    """As if a model had made it. Its prompts change at frame 3."""
    with output_folder(folder, "render", {}, False) as output:
        output.store(scene)
        cameras = scene.rig.cameras
        with RigVideos(output.folder, scene.rig, SIZE, scene.fps, "test") as videos:
            for frame in range(scene.frames):
                shades = [grey(frame, view) + shade for view in range(len(cameras))]
                videos.append(np.array([np.full((*SIZE[::-1], 3), own, np.uint8) for own in shades]))
        (output.folder / "surround.mp4").unlink()
        prompts = {c.name: [{"frame": 0, "text": "early."}, {"frame": 3, "text": f"{c.name}."}] for c in cameras}
        output.record |= {"model": "mine", "size": SIZE, "prompts": prompts}
    if flagged is not None:
        flag(folder, flagged)
    return folder


def flag(folder, frames):
    overall = {"labels": 0, "drawn": 0, "missed": 0, "invented": 0} | dict.fromkeys(("recall", "precision", "ap"))
    verdict = {"detector": "d", "size": SIZE, "threshold": None, "score": None, "flagged": False}
    verdict |= {"overall": overall, "objects": [], "failures": [], "flagged_frames": frames}
    (folder / "adherence.json").write_text(json.dumps(verdict))


def tables(root):
    return {file.stem: json.loads(file.read_text()) for file in (root / "v1.0-trainval").glob("*.json")}


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
