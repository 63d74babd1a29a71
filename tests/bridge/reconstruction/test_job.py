import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from plyfile import PlyData

import bridge
from bridge.cli import main
from bridge.points import shifted
from bridge.projection.preview import Preview
from bridge.reconstruction import gathering, stored_beside
from bridge.reconstruction.search import Search
from bridge.reconstruction.world import Reconstruction
from bridge.scene.folder import write_scene
from generator.errors import InputError
from tests.bridge.points.support import psnr, write_lidar_drive

QUICK = {"size": (32, 20), "steps": 0, "min_psnr": 0, "language": False}


def content(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_fitted_and_held_out_pictures_are_scored_apart(built):
    header = json.loads((built / "reconstruction.json").read_text())
    assert [picture["use"] for picture in header["pictures"]] == ["fitted", "fitted", "held_out", "fitted", "fitted"]
    assert header["psnr_db"] > header["held_out_psnr_db"] > 24
    assert header["held_out_psnr_db"] == header["pictures"][2]["psnr_db"]
    assert cv2.imread(built / "comparisons/000002_held_out.jpg").shape == (64, 3 * 112, 3)


def test_the_ply_file_has_the_road_where_the_world_has_it(built):
    ply, scene = PlyData.read(built / "gaussians.ply"), bridge.load(built)
    world = np.stack([ply["vertex"][axis] for axis in "xyz"], axis=1) + np.array(ply.comments[0].split()[1:], float)
    x, y, z = (np.c_[world, np.ones(len(world))] @ np.linalg.inv(scene.world_from_ego(0)).T)[:, :3].T
    lane = (x > 5) & (x < 15) & (abs(y) < 1)
    assert lane.sum() > 10
    pixel_m = 10 / scene.rig.cameras[0].intrinsics_at(112, 64)[1, 1]
    assert np.median(abs(z[lane])) < pixel_m


def test_a_shifted_view_is_like_the_true_one(built):
    world = stored_beside(bridge.load(built))
    truth = Preview(shifted(world.scene, 1.0), (112, 64))
    (left,), (straight,) = world.render(2, shift=1.0), world.render(2)
    seen, depth = left.support > 0.5, truth.masks(2).depth[0]
    assert seen.mean() > 0.9
    assert psnr(left.color[seen], truth.color(2)[0][seen]) > psnr(straight.color[seen], truth.color(2)[0][seen]) + 2
    assert np.median(abs(left.closeness * np.minimum(depth, 100) - 1)[seen & (depth < 100)]) < 0.03
    assert np.median(left.closeness[np.isinf(depth)]) == 0


def test_a_smaller_view_is_the_fitted_one_scaled_down(built):
    world = Reconstruction(built)
    (large,), (small,) = world.render(1), world.render(1, size=(56, 32))
    assert psnr(small.color, cv2.resize(large.color, (56, 32), interpolation=cv2.INTER_AREA)) > 50


def test_other_scenes_have_no_reconstruction(preview):
    assert stored_beside(bridge.load(preview)) is None


def test_a_lidar_drive_carries_its_car(tmp_path):
    bridge.reconstruct(
        write_lidar_drive(tmp_path / "data"), tmp_path / "out", **QUICK | {"size": (128, 72)}, max_frames=3
    )
    world = Reconstruction(tmp_path / "out")
    car = world.gaussians.body >= 0
    assert world.header.source == "lidar"
    assert world.gaussians.means[car, 0].median().item() == pytest.approx(-1.5, abs=0.2)


def test_the_real_sample(samples, tmp_path, capsys):
    arguments = ["-o", str(tmp_path), "--size", "112x64", "--steps", "90", "--no-language"]
    assert main(["reconstruct", str(samples / "data/nuscenes_lidar"), *arguments]) == 0
    assert "on 6 fitted pictures; none were held out" in capsys.readouterr().out
    header = Reconstruction(tmp_path).header
    assert header.psnr_db > 24
    assert max(picture.depth_error for picture in header.pictures) < 0.05


def test_a_blurred_picture_is_named_and_left_out(preview, tmp_path, monkeypatch):
    def smearing(*arguments, read=gathering.read_pictures):
        pictures = read(*arguments)
        pictures[3] = cv2.blur(pictures[3], (5, 5))
        return pictures

    monkeypatch.setattr(gathering, "read_pictures", smearing)
    run = bridge.reconstruct(preview, tmp_path, **QUICK, hold_out=False)
    assert [picture["use"] for picture in run["reconstruction"]["pictures"]] == [*["fitted"] * 3, "blurred", "fitted"]
    assert "frame 3: dropped as blurred" in run["warnings"][0]


def test_a_rejected_scene_leaves_the_earlier_result(preview, built):
    before = content(built)
    with pytest.raises(InputError, match=r"rejected: the fitted pictures reach .* under --min-psnr 60"):
        bridge.reconstruct(preview, built, **QUICK | {"min_psnr": 60}, overwrite=True)
    assert content(built) == before


def test_gaussians_beside_another_drive_are_refused(built, tmp_path):
    copy = shutil.copytree(built, tmp_path / "copy", ignore=shutil.ignore_patterns("scene"))
    write_scene(shifted(bridge.load(built), 3), copy / "scene")
    with pytest.raises(InputError, match=r"gaussians\.safetensors: was fitted to another drive"):
        stored_beside(bridge.load(copy))


def test_only_a_reconstructions_own_queries_are_replaced(preview, tmp_path):
    bridge.convert(preview, tmp_path)
    (tmp_path / "queries").mkdir()
    for is_kept in (True, False):
        bridge.reconstruct(preview, tmp_path, **QUICK, max_frames=1, overwrite=True)
        assert (tmp_path / "queries").exists() == is_kept


def test_frames_between_the_stored_ones_are_counted(preview, tmp_path):
    (warning,) = bridge.reconstruct(preview, tmp_path, **QUICK, fps=4)["warnings"]
    assert warning.startswith("3 of 4 frames lie between the stored ones")


def test_the_source_is_never_replaced(preview):
    for source in (preview, preview / "scene"):
        with pytest.raises(InputError, match="holds the source"):
            bridge.reconstruct(source, preview, **QUICK, overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--seconds", "0.1"], "cut_in: the source has no LiDAR or depth"),
        (["--size", "big"], "--size: 'big' is not WIDTHxHEIGHT"),
        (["--size", "8x9999"], "size.0: Input should be greater than or equal to 16"),
        (["--min-psnr", "nan"], "min_psnr: Input should be a finite number"),
        (["--language-config", "none.yaml"], "none.yaml: cannot be read"),
    ],
)
def test_refusals(tmp_path, capsys, arguments, cause):
    assert main(["reconstruct", "cut_in", "-o", str(tmp_path / "out"), *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_too_many_pixels_are_refused_before_they_are_read(preview, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_PIXELS", 3000)
    with pytest.raises(InputError, match="5 pictures of 32x20 are over the limit"):
        bridge.reconstruct(preview, tmp_path, **QUICK)


def test_lidar_without_pictures_is_refused(samples, tmp_path):
    with pytest.raises(InputError, match="has LiDAR, but no picture"):
        bridge.reconstruct(samples / "data/av2/sensor", tmp_path, seconds=12)


def test_a_data_set_without_its_sweeps_is_refused(samples, tmp_path):
    with pytest.raises(InputError, match=r"v1\.0-mini: the source has no LiDAR or depth"):
        bridge.reconstruct(samples / "data/nuscenes/v1.0-mini", tmp_path)


def test_another_kind_of_model_is_refused_before_the_fit(preview, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "language.yaml").write_text("model: .")
    with pytest.raises(InputError, match=r"cannot be loaded as a SigLIP model.*--no-language"):
        bridge.reconstruct(preview, tmp_path / "out", language=tmp_path / "language.yaml")


def test_a_query_writes_the_heat_maps_that_python_gives(built, tmp_path, capsys):
    copy = shutil.copytree(built, tmp_path / "copy")
    for _ in range(2):
        assert main(["query", str(copy), "../Car", "--frame", "3"]) == 0
    answer = Search(world := Reconstruction(copy)).find("../car", frame=3)
    (file,) = (copy / "queries/car_000003/heat").glob("*/000003.png")
    assert np.allclose(cv2.imread(file, cv2.IMREAD_UNCHANGED) / 65535, answer.heat[0], atol=1e-4)
    place = answer.places[0]
    assert world.scene.world_from_ego(3) @ [*place.ego, 1] == pytest.approx([*place.world, 1], abs=0.02)
    assert f"{place.world[0]:.2f}" in capsys.readouterr().out


def test_bad_queries(preview, built, tmp_path):
    bridge.reconstruct(preview, tmp_path, **QUICK, max_frames=1)
    for folder, text, options, cause in (
        (preview, "car", {}, "has no reconstruction.json"),
        (tmp_path, "car", {}, "has no language field"),
        (built, " ", {}, "must have 1 to"),
        (built, "car " * 7, {}, "has 7 tokens, but the model reads 6"),
        (built, "car", {"frame": -1}, "has the frames 0 to 4"),
        (built, "car", {"out": built, "overwrite": True}, "holds a reconstruction"),
    ):
        with pytest.raises(InputError, match=cause):
            bridge.query(folder, text, **options)


def test_a_region_of_a_whole_tile_is_the_models_head_on_its_mean_patch(siglip):
    from transformers import SiglipImageProcessorPil, SiglipModel

    from generator.gaussians.embedding import RegionEmbedder

    picture = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    quarters = torch.tensor([[0, 1], [2, 3]]).repeat_interleave(4, 0).repeat_interleave(4, 1)
    features = RegionEmbedder(str(siglip), torch.device("cpu")).embed(picture, quarters, [(64, 64)])
    model = SiglipModel.from_pretrained(siglip).vision_model
    inputs = SiglipImageProcessorPil(size={"height": 32, "width": 32})(picture[:32, 32:], return_tensors="pt")
    expected = model.head(model(**inputs).last_hidden_state.mean(dim=1, keepdim=True))[0]
    assert torch.allclose(features[1], expected / expected.norm(), atol=1e-5)
