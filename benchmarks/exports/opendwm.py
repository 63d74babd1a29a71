"""Has OpenDWM's own PreviewDataset read exported packages, and compares what it loads with the scenes' conditions.

python -m benchmarks.exports.opendwm PYTHON OPENDWM_CHECKOUT OUTPUT_FOLDER...

PYTHON has torch, pillow and transforms3d. Exits with 1 on any difference beyond single precision.
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np

from benchmarks.exports import ask, check_with_checkout


def ask_opendwm(checkout: str, folder: str, arrays: str) -> list:
    """Saves the arrays, and gives the prompts."""
    # The data set uses nothing of torchvision, but a module beside it imports it.
    sys.modules["torchvision"] = sys.modules["torchvision.transforms"] = Mock()
    sys.path.insert(0, str(Path(checkout) / "src"))
    from dwm.datasets.preview import PreviewDataset

    header = json.loads((Path(folder) / "scene/scene.json").read_text())
    names = [camera["name"] for camera in header["cameras"]]
    item = PreviewDataset(f"{folder}/opendwm/data.json", header["frames"] - 1, [(header["fps"], 60)], names, True)[0]
    pictures = {key: np.array(item[key]) for key in ("images", "3dbox_images", "hdmap_images")}
    keys = ("camera_transforms", "camera_intrinsics", "ego_transforms", "image_size")
    np.savez(arrays, **pictures, **{key: item[key].numpy() for key in keys})
    return item["image_description"]


def compare(python: str, checkout: Path, folder: Path) -> bool:
    import bridge

    with tempfile.TemporaryDirectory() as scratch:
        prompts = ask(python, "opendwm", checkout, folder, file := Path(scratch) / "item.npz")
        item = dict(np.load(file))
    scene, (frames, views, height, width, _) = bridge.load(folder), item["images"].shape
    layout = np.concatenate([item["3dbox_images"], item["hdmap_images"]], axis=-1).transpose(0, 1, 4, 2, 3)
    read_back = bridge.project(bridge.load(folder / "opendwm", fps=scene.fps), (width, height))
    lenses = [camera.intrinsics_at(width, height) for camera in scene.rig.cameras]
    same = {
        "layout images": np.array_equal(layout, bridge.project(scene, (width, height)).layout[:frames]),
        "prompts": prompts == [list(row) for row in read_back.prompts[:frames]],
        "intrinsics": np.allclose(item["camera_intrinsics"], lenses, 1e-6, 1e-6),
        "extrinsics": np.allclose(item["camera_transforms"], scene.rig.ego_from_cameras(), 1e-6, 1e-6),
        "poses": np.allclose(item["ego_transforms"], scene.ego.matrices()[:frames, None], 1e-6, 1e-6),
    }
    print(f"{folder}: {frames} of {scene.frames} frames of {views} views; image_size {item['image_size'][0, 0]}")
    print("  " + ", ".join(f"{part} {'equal' if equal else 'DIFFER'}" for part, equal in same.items()))
    return all(same.values())


if __name__ == "__main__":
    check_with_checkout(__doc__, ask_opendwm, compare)
