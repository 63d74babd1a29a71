"""A tiny random model and made-up conditions, for tests that need no samples."""

import zlib

import numpy as np
import torch
from torch import nn

from generator.conditions import Conditions
from generator.model.config import AdapterConfig, DenoiserConfig
from generator.model.denoiser import Denoiser
from generator.model.features import Tokens
from generator.sampling.video import Generator
from generator.settings import ModelConfig, SamplingConfig

WIDTH, HEIGHT = 32, 16
NUSCENES = (55, 0, -58, -111, 180, 109)
DENOISER = DenoiserConfig(
    layers=2,
    heads=2,
    head_width=8,
    text_width=6,
    pooled_width=5,
    position_grid=4,
    latent_channels=3,
    temporal_layers=(0,),
    crossview_layers=(1,),
    feed_forward_multiple=1,
    index_width=8,
    adapter=AdapterConfig(unshuffle=16, pool=1, stages=1, residual_units=1),
)


class BlockAutoencoder(nn.Module):
    """A latent is the mean colour of its 8 by 8 pixels."""

    def encode(self, images):
        return nn.functional.avg_pool2d(images, 8)

    def decode(self, latents):
        return nn.functional.interpolate(latents, scale_factor=8)


class HashTextEncoder(nn.Module):
    """Gives each prompt its own random numbers, and lists the prompts that it was asked for."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def encode(self, prompts):
        self.asked += prompts
        seeded = [torch.Generator().manual_seed(zlib.crc32(prompt.encode())) for prompt in prompts]
        tokens = torch.stack([torch.randn(2, DENOISER.text_width, generator=random) for random in seeded])
        return tokens, tokens[:, 0, : DENOISER.pooled_width]


def denoiser(**changes):
    """With an adapter that has an effect, unlike a fresh one."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = Denoiser(DENOISER.model_copy(update=changes))
        for parameter in network.condition_image_adapter.zero_convs.parameters():
            nn.init.normal_(parameter)
    return network


def model(**sampling):
    config = ModelConfig(
        name="tiny",
        denoiser=DENOISER,
        checkpoint="denoiser.safetensors",
        draft_parts="parts",
        size=(WIDTH, HEIGHT),
        sampling=SamplingConfig(**{"steps": 2} | sampling),
    )
    return Generator(config, denoiser(), BlockAutoencoder(), HashTextEncoder())


def copies_layout(model):
    """Replaces the network by one whose clean image is the mean of each view's box image."""
    denoiser = model.denoiser

    def adapter(layout):
        return (model.autoencoder.encode(layout[0, :, :, :3].flatten(0, 1) * 2 - 1).unflatten(0, layout.shape[:3]),)

    denoiser.condition_image_adapter.forward = adapter
    denoiser.embed = lambda latents, timesteps, given: Tokens(given.layout[0], given.text, given.pooled)
    denoiser.run, denoiser.last_memory = (lambda blocks, tokens, *_, **__: tokens), (lambda *_: None)
    denoiser.velocity = lambda clean, _, x, timesteps, given: (
        (x - clean) / (timesteps[..., None, None, None] / 1000 + 1e-9)
    )
    return model


def conditions(frames=4, yaws=(55, 0, -55), fov=65, *, z=1.5, pitch=0, native=(1600, 900), size=(WIDTH, HEIGHT)):
    """A drive straight ahead with random layouts. Angles are in degrees; `fov` and `native` may be per view."""
    views, yaw, pitch = len(yaws), np.radians(yaws), np.radians(pitch)
    sizes = np.broadcast_to(native, (views, 2)).copy()
    intrinsics = np.tile(np.eye(3), (views, 1, 1))
    intrinsics[:, 0, 0] = 0.5 / np.tan(np.radians(fov) / 2)
    intrinsics[:, 1, 1] = intrinsics[:, 0, 0] * sizes[:, 0] / sizes[:, 1]
    intrinsics[:, :2, 2] = 0.5
    forward = np.stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.full(views, np.sin(pitch))], -1)
    right = np.stack([np.sin(yaw), -np.cos(yaw), np.zeros(views)], -1)
    ego_from_camera = np.tile(np.eye(4), (views, 1, 1))
    ego_from_camera[:, :3, :3] = np.stack([right, np.cross(forward, right), forward], -1)
    ego_from_camera[:, 2, 3] = z
    world_from_ego = np.tile(np.eye(4), (frames, views, 1, 1))
    world_from_ego[..., 0, 3] = 0.75 * np.arange(frames)[:, None]
    layout = np.random.default_rng(0).integers(0, 256, (frames, views, 6, size[1], size[0]), np.uint8)
    prompts = (tuple(f"view at {yaw}" for yaw in yaws),) * frames
    return Conditions(layout, intrinsics, sizes, ego_from_camera, world_from_ego, prompts, 10.0)


def frames(count, views=3):
    """Random frames that `BlockAutoencoder` keeps exactly."""
    blocks = np.random.default_rng(1).integers(0, 256, (count, views, HEIGHT // 8, WIDTH // 8, 3), np.uint8)
    return blocks.repeat(8, axis=2).repeat(8, axis=3)
