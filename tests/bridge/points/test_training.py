"""Training a model that takes points: its start, its data, and the two recipes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import bridge
import generator
from bridge.points import PointProjector, open_world
from bridge.training import RealClips, open_sources, train_recipe
from generator.batching import batch_inputs
from generator.conditions import coded_depth
from generator.errors import InputError
from generator.model.depth import decode_depth, encode_depth
from generator.sampling.depth import stream_rgbd
from generator.training.datasets import RealData
from generator.training.networks import Start
from generator.training.recipe import read_recipe
from tests.bridge.points.support import write_lidar_drive
from tests.generator import goldens, tiny


@pytest.fixture(autouse=True)
def _one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@torch.no_grad()
def test_a_widened_model_starts_with_the_colours_of_the_narrow_one():
    networks, narrow = (
        Start(
            read_recipe("draft-shift", ["model.denoiser.adapter.points.blend=false"]), torch.device("cpu")
        ).networks(),
        generator.load("draft", "cpu"),
    )
    conditions, random = tiny.conditions(2, (0, -55)), np.random.default_rng(0)
    points = random.integers(0, 256, (2, 2, 5, tiny.HEIGHT, tiny.WIDTH), np.uint8)
    wide = replace(conditions, layout=np.concatenate([conditions.layout, points], axis=2))
    latents, timesteps = torch.randn(1, 2, 2, 28, tiny.HEIGHT // 8, tiny.WIDTH // 8), torch.full((1, 2, 2), 700.0)
    ours = networks.denoiser(latents, timesteps, batch_inputs([wide], networks.text))
    theirs = narrow.denoiser(latents[:, :, :, :12], timesteps, batch_inputs([conditions], narrow.text_encoder))
    torch.testing.assert_close(ours[:, :, :, :12], theirs, rtol=0, atol=1e-4)
    images = torch.rand(1, 3, 16, 16)
    encoder = networks.denoiser.condition_image_adapter.points.encoder
    torch.testing.assert_close(encoder(images), narrow.autoencoder.encode(images), rtol=0, atol=1e-4)


@torch.no_grad()
def test_a_blending_model_starts_with_the_points_where_there_are_some_and_its_own_picture_elsewhere():
    networks, narrow = Start(read_recipe("draft-shift"), torch.device("cpu")).networks(), generator.load("draft", "cpu")
    conditions = tiny.conditions(1, (0,), size=(64, 32))
    points = np.random.default_rng(0).integers(1, 256, (1, 1, 5, 32, 64), np.uint8)
    points[:, :, 4, :, 32:] = 0
    wide = replace(conditions, layout=np.concatenate([conditions.layout, points], axis=2))
    noise, timesteps = torch.randn(1, 1, 1, 28, 4, 8), torch.full((1, 1, 1), 1000.0)
    ours = (noise - networks.denoiser(noise, timesteps, batch_inputs([wide], networks.text)))[0]
    colors = noise[:, :, :, :12]
    made = (colors - narrow.denoiser(colors, timesteps, batch_inputs([conditions], narrow.text_encoder)))[0]
    shown = narrow.autoencoder.encode(torch.from_numpy(points[0, :, :3]) / 127.5 - 1)
    share = torch.tensor([-3.0] * 4 + [2.0] * 4).sigmoid()
    torch.testing.assert_close(ours[:, :, :12], shown + share * (made - shown), rtol=0, atol=1e-3)
    code = torch.nn.functional.pixel_shuffle(ours[0, :, 12:], 4) / 4 + 0.4
    expected = points[0, 0, 3].reshape(16, 2, 32, 2).mean(axis=(1, 3)) / 255
    np.testing.assert_allclose(code[0, 0], expected, atol=1e-4)


@pytest.mark.parametrize("channels", [4, 16, 64])
def test_depth_survives_its_latents(channels):
    depth = np.broadcast_to(np.geomspace(60, 3, 64, dtype=np.float32)[:, None], (2, 3, 64, 48)).copy()
    depth[:, :, :16] = np.inf
    back = decode_depth(encode_depth(depth, channels), channels, (48, 64))
    assert np.isinf(back[:, :, :14]).all()
    np.testing.assert_allclose(back[:, :, 18:-2], depth[:, :, 18:-2], rtol=1e-4)


def test_the_points_of_a_preview_clip_show_its_pictures_and_depth():
    changes = ["data.previews.points.lidar_share=0", "model.size=[112, 64]"]
    recipe = read_recipe("draft-shift", changes)
    only_front = recipe.data["previews"].model_copy(update={"rigs": {"front": 1}})
    source = open_sources(recipe.model_copy(update={"data": {"previews": only_front}}))["previews"]
    for clip in (clip for number in range(3) for clip in source.clips((number,), 2, 1)):
        layout = clip.conditions.layout
        known, depth = layout[:, :, 10] == 255, coded_depth(layout[:, :, 9] / np.float32(255))
        # Not all: what is behind a side that no camera saw shows through it.
        errors = np.abs(layout[:, :, 6:9].transpose(0, 1, 3, 4, 2)[known].astype(int) - clip.images[known])
        assert (errors.max(axis=1) < 12).mean() > 0.7
        near = known & (clip.depth < 80)
        assert np.median(np.abs(depth[near] / clip.depth[near] - 1)) < 0.03


def test_a_real_clip_has_its_own_depth_and_mostly_the_points_of_other_frames(tmp_path):
    config = RealData(kind="nuscenes", path=write_lidar_drive(tmp_path), cameras=("CAM_FRONT",))
    source, others = RealClips("logs", config, (160, 96), points=True), 0
    for number in range(8):
        (clip,) = source.clips((0, number), 1, 1)
        camera_x = (clip.conditions.world_from_ego[0, 0] @ clip.conditions.ego_from_camera[0])[0, 3]
        # This pixel shows the wall, above the car. A picture's grey tells its time.
        assert clip.depth[0, 0, 42, 70] == pytest.approx(160 - camera_x, rel=0.01)
        others += abs(int(clip.conditions.layout[0, 0, 6, 42, 70]) - int(clip.images[0, 0, 42, 70, 0])) > 10
    assert others >= 6
    for file in tmp_path.rglob("*LIDAR*/*"):
        file.unlink()
    with pytest.raises(InputError, match="takes points, but in scene-0003 the source has no LiDAR"):
        RealClips("logs", config, (160, 96), points=True)


def test_real_clips_take_the_lidar_and_not_the_depth_of_a_preview_beside_their_scene(tmp_path):
    bridge.convert(write_lidar_drive(tmp_path / "drive"), tmp_path / "stored", to="preview", seconds=0.1)
    config = RealData(kind="scenes", path=tmp_path / "stored", cameras=("CAM_FRONT",))
    (clip,) = RealClips("logs", config, (160, 96), points=True).clips((0, 0), 1, 1)
    camera_x = (clip.conditions.world_from_ego[0, 0] @ clip.conditions.ego_from_camera[0])[0, 3]
    assert clip.depth[0, 0, 42, 70] == pytest.approx(160 - camera_x, rel=0.01)


def test_the_full_size_recipe_runs_at_a_tiny_size_on_a_lidar_drive(samples, tmp_path):
    source, start = write_lidar_drive(tmp_path / "drive"), goldens.write_golden_model(samples, "unimlvg", tmp_path)
    changes = [f"model.extends={start}", f"model.base={samples / 'reference' / 'sd3_base'}", "model.size=[64, 32]"]
    changes += [f"data.nuscenes.path={source}", "data.nuscenes.split=null", "workers=0", "precision=float32"]
    changes += ["model.sampling={steps: 1, guidance: 2, window: 2, carried_frames: 1}"]
    for stage in ("rgb", "rgbd", "high-resolution"):
        changes += [f"stages.{stage}.schedule={{steps: 2, learning_rate: 0.01, warmup_steps: 0}}"]
        changes += [f"stages.{stage}.batches=[{{clips: 1, frames: 1}}, {{clips: 1, frames: 2}}]"]
    with pytest.raises(InputError, match=r"stage 'rgb': size"):
        read_recipe("shift", changes)
    train_recipe("shift", tmp_path / "run", changes=[*changes, "stages.rgb.size=[32, 16]", "stages.rgbd.size=[32, 16]"])
    weights = load_file(tmp_path / "run" / "denoiser.safetensors")
    assert weights["condition_image_adapter.points.tap.weight"].abs().max() > 1e-3
    assert len(list((tmp_path / "run" / "previews").iterdir())) == 3
    model, scene = generator.load(tmp_path / "run"), bridge.load(source, seconds=0.2)
    (run,) = stream_rgbd(model, PointProjector(scene, open_world(scene, model.size), model.size))
    assert run.depth.shape == run.frames.shape[:-1] == (2, 2, 32, 64)
