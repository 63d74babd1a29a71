import io

import numpy as np
import pytest
from PIL import Image
from rerun.chunk import RrdReader

import bridge
from tests.bridge.exports.support import FORMULA, SCRIPT, SIZE, grey, placed, rendered, street


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """By entity and component, then by frame, which is None for what is static."""
    home, found = tmp_path_factory.mktemp("rerun"), {}
    run = rendered(placed(street(5), (500_000.25, 4_000_000.0, 0.0), np.pi / 2), home / "run", flagged=[3])
    bridge.convert(run, home / "out", to="rerun", skip_flagged=True)
    for chunk in RrdReader(home / "out/rerun/scene.rrd").stream():
        for row in chunk.to_record_batch().to_pylist():
            for component, value in row.items():
                if value is not None:
                    found.setdefault((chunk.entity_path, component), {})[row.get("frame")] = value
    return found


def test_boxes_and_map_keep_their_precision_far_from_the_origin(logged):
    row = logged["/world/boxes", "Boxes3D:labels"][4].index(FORMULA)
    assert logged["/world/boxes", "Boxes3D:centers"][4][row] == pytest.approx([7.25, 25, 0.75], abs=1e-5)
    assert logged["/world/boxes", "Boxes3D:half_sizes"][4][row] == [2, 1, 0.75]
    assert logged["/world/boxes", "Boxes3D:quaternions"][4][row] == pytest.approx([0, 0, 0.5**0.5, 0.5**0.5])
    assert SCRIPT in logged["/world/boxes", "Boxes3D:labels"][0]
    assert logged["/world/ego", "Transform3D:translation"][4] == [pytest.approx([0.25, 2, 0], abs=1e-5)]
    np.testing.assert_allclose(
        logged["/world/map/marking", "LineStrips3D:strips"][None], [[[-1.5, -50, 0], [-1.5, 80, 0]]]
    )


def test_a_camera_has_its_lens_its_pictures_and_its_prompts(logged):
    camera = "/world/ego/cameras/CAM_FRONT"
    assert logged[camera, "Pinhole:image_from_camera"][None][0][6:] == [48, 32, 1]
    assert logged[camera, "Transform3D:mat3x3"][0][0][6:] == pytest.approx([1, 0, 0], abs=1e-6)
    pictures = logged[f"{camera}/picture", "EncodedImage:blob"]
    assert sorted(pictures) == [0, 1, 2, 4] and list(logged[f"{camera}/picture", "Clear:is_recursive"]) == [3]
    for frame, (data,) in pictures.items():
        picture = Image.open(io.BytesIO(bytes(data)))
        assert picture.size == SIZE and abs(np.mean(picture) - grey(frame)) < 3
    assert logged["/prompts/CAM_FRONT", "TextDocument:text"] == {0: ["early."], 3: ["CAM_FRONT."]}
