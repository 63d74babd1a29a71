"""The reference's layout images, and our drawing of the same scene."""

import json

import numpy as np
from PIL import Image

from bridge.projection.layout import LayoutPainter
from bridge.scene import CATEGORIES, Camera, Rig
from tests.bridge.builders import box, boxes_of, element

KINDS = {"lane": ("lane", "driving"), "drivable_area": ("drivable_area", ""), "ped_crossing": ("crosswalk", "")}


def layout_errors(folder, size=(448, 256)):
    """By image: the sum of absolute differences over the golden's sum."""
    golden = json.loads((folder / "scene.json").read_text())
    cameras = tuple(
        Camera(name, *golden["image_size_wh"], np.array(camera["intrinsics"], float), np.array(camera["camera_to_ego"]))
        for name, camera in golden["cameras"].items()
    )
    rows = []
    for entry in golden["boxes"]:
        category = next((word for word in entry["category"].split(".") if word in CATEGORIES), "other")
        x, y, z = entry["center"]
        rows.append(box(x, y, z=z, yaw=entry["yaw"], size=entry["length_width_height"], category=category))
    elements = tuple(
        element(KINDS[layer][0], ring, KINDS[layer][1])
        for layer, polygons in golden["map"].items()
        for polygon in polygons
        for ring in [polygon["exterior"], *polygon["holes"]]
    )
    layout = LayoutPainter(Rig(cameras), elements, size).paint(np.array(golden["ego_to_world"]), boxes_of(rows))
    errors = {}
    for camera, images in zip(cameras, layout, strict=True):
        for kind, ours in (("boxes", images[:3]), ("map", images[3:])):
            name = f"{camera.name}_{kind}_{size[0]}x{size[1]}.png"
            theirs = np.asarray(Image.open(folder / name).convert("RGB"), dtype=int)
            errors[name] = np.abs(ours.transpose(1, 2, 0) - theirs).sum() / theirs.sum()
    return errors
