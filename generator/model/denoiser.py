"""The UniMLVG denoiser: SD3's transformer with a layout adapter and temporal and cross-view blocks.

Attribute names are the keys of the released checkpoints.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from diffusers.models.embeddings import CombinedTimestepTextProjEmbeddings, PatchEmbed
from diffusers.models.normalization import AdaLayerNormContinuous
from torch import Tensor, nn

from generator.model.adapter import LayoutAdapter
from generator.model.blocks import CrossViewBlock, Mixer, SequenceBlock, TemporalBlock
from generator.model.config import PATCH, TIMESTEPS, DenoiserConfig
from generator.model.embeddings import SINUSOID_WIDTH, RayEmbedding, SinusoidMLP, scalar_embedding, sinusoid
from generator.model.features import Content, Memory, Prepared, Sight, Tokens
from generator.model.inputs import Cameras, DenoiserInputs, Text, per_clip
from generator.model.joint import JointBlock

Block = tuple[Literal["joint", "temporal", "crossview"], int]
"""A kind of block, and the rank among those of that kind."""


class Denoiser(nn.Module):
    """Predicts the velocity, noise minus clean, of the latents of B clips of T frames and V views."""

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.config = config
        width, side = config.width, config.position_grid * PATCH
        self.pos_embed = PatchEmbed(
            side, side, PATCH, config.latent_channels, width, pos_embed_max_size=config.position_grid
        )
        self.time_text_embed = CombinedTimestepTextProjEmbeddings(width, config.pooled_width)
        self.context_embedder = nn.Linear(config.text_width, width)
        self.transformer_blocks = nn.ModuleList(
            JointBlock(
                width,
                config.heads,
                config.head_width,
                context_pre_only=layer == config.layers - 1,
                qk_norm="rms_norm" if config.qk_norm else None,
                use_dual_attention=layer in config.dual_attention_layers,
            )
            for layer in range(config.layers)
        )
        self.norm_out = AdaLayerNormContinuous(width, width, elementwise_affine=False, eps=1e-6)
        self.proj_out = nn.Linear(width, PATCH * PATCH * config.latent_channels)

        self.condition_image_adapter = LayoutAdapter(config.adapter, width, config.depth_channels)
        if config.camera == "rays":
            self.rayencoder = RayEmbedding(width)
        else:
            self.view_embedding = scalar_embedding(width)
        index_width = config.index_width or 4 * width
        self.time_pos_embeds = nn.ModuleList(SinusoidMLP(1, width, index_width, width) for _ in config.temporal_layers)
        self.temporal_transformer_blocks = nn.ModuleList(TemporalBlock(config) for _ in config.temporal_layers)
        self.time_mixers = nn.ModuleList(Mixer() for _ in config.temporal_layers)
        self.view_pos_embeds = nn.ModuleList(SinusoidMLP(1, width, index_width, width) for _ in config.crossview_layers)
        self.crossview_transformer_blocks = nn.ModuleList(CrossViewBlock(config) for _ in config.crossview_layers)
        self.view_mixers = nn.ModuleList(Mixer() for _ in config.crossview_layers)

        self.blocks: list[Block] = []
        """In the order in which they run."""
        for layer in range(config.layers):
            self.blocks.append(("joint", layer))
            if layer in config.temporal_layers:
                self.blocks.append(("temporal", config.temporal_layers.index(layer)))
            if layer in config.crossview_layers:
                self.blocks.append(("crossview", config.crossview_layers.index(layer)))

    @property
    def dtype(self) -> torch.dtype:
        return self.proj_out.weight.dtype

    @property
    def device(self) -> torch.device:
        return self.proj_out.weight.device

    def block_modules(self) -> list[JointBlock | SequenceBlock]:
        """The joint, temporal and cross-view blocks."""
        return [module for module in self.modules() if isinstance(module, JointBlock | SequenceBlock)]

    def prepare(self, inputs: DenoiserInputs) -> Prepared:
        """Does all the work that depends on neither the latents nor the timesteps."""
        return self.arrange(self.describe(inputs.text, inputs.layout), inputs.cameras, inputs.view_mask, inputs.grid)

    def describe(self, text: Text, layout: Tensor | None) -> Content:
        """The part of `prepare` that treats each image alone."""
        return Content(
            text=self.context_embedder(text.tokens.to(self.dtype)),
            pooled=self.time_text_embed.text_embedder(text.pooled.to(self.dtype)),
            layout=() if layout is None else self.condition_image_adapter(layout),
        )

    def arrange(
        self, content: Content, cameras: Cameras, sight: Tensor | Sight | None, grid: tuple[int, int]
    ) -> Prepared:
        """The rest of `prepare`, which depends on where each image stands in the window. A mask is [B, V, V]."""
        if self.config.camera == "rays":
            camera = self.rayencoder(cameras, grid)
        else:
            camera = self.view_embedding(cameras.scalars)[..., None, :]
        frames, views = (torch.arange(count, device=self.device)[:, None] for count in camera.shape[1:3])
        if isinstance(sight, Tensor):
            sight = sight.repeat_interleave(grid[1], dim=1).repeat_interleave(grid[1], dim=2)[:, None]
        return Prepared(
            text=content.text,
            pooled=content.pooled,
            layout=content.layout,
            camera=camera,
            frame_indices=tuple(embed(frames)[:, None, None] for embed in self.time_pos_embeds),
            view_indices=tuple(embed(views)[:, None] for embed in self.view_pos_embeds),
            sight=sight,
            grid=grid,
        )

    def forward(
        self,
        latents: Tensor,
        timesteps: Tensor,
        inputs: DenoiserInputs | Prepared,
        *,
        temporal: Tensor | bool = True,
        crossview: Tensor | bool = True,
    ) -> Tensor:
        """The float32 velocity, shaped like `latents` [B, T, V, C, 2h, 2w]. `timesteps` [B, T, V] run from 0 to 1000.

        `temporal` and `crossview` switch those blocks for each clip ([B], bool) or for all; False skips their work.
        """
        given = inputs if isinstance(inputs, Prepared) else self.prepare(inputs)
        tokens = self.embed(latents, timesteps, given)
        tokens = self.run(self.blocks, tokens, given, temporal=temporal, crossview=crossview)
        return self.velocity(tokens.image, tokens.conditioning, latents, timesteps, given)

    def embed(self, latents: Tensor, timesteps: Tensor, given: Content) -> Tokens:
        """What the first block takes."""
        images = latents.shape[:3]
        time = self.time_text_embed.timestep_embedder(sinusoid(timesteps, SINUSOID_WIDTH).to(self.dtype))
        x = self.pos_embed(latents.flatten(0, 2).to(self.dtype)).contiguous().unflatten(0, images)
        return Tokens(x, given.text, time + given.pooled)

    def run(
        self,
        blocks: Sequence[Block],
        tokens: Tokens,
        given: Prepared,
        *,
        temporal: Tensor | bool = True,
        crossview: Tensor | bool = True,
        memory: Memory | None = None,
    ) -> Tokens:
        """Some of `self.blocks`. `memory`, from `last_memory`, needs the last temporal block to be the only one."""
        x, text, images = tokens.image, tokens.text, tokens.image.shape[:3]
        conditioning = _rows(tokens.conditioning, images)
        for kind, rank in blocks:
            if kind == "joint":
                if given.layout and rank < self.config.adapter.stages:
                    x = x + given.layout[rank]
                later_text, x = self.transformer_blocks[rank](x.flatten(0, 2), _rows(text, images), conditioning)
                x, text = x.unflatten(0, images), text if later_text is None else later_text.unflatten(0, images)
            elif kind == "temporal" and temporal is not False:
                update = self.temporal_transformer_blocks[rank](x, given.frame_indices[rank], given.camera, memory)
                x = self.time_mixers[rank](x, update, temporal)
            elif kind == "crossview" and crossview is not False:
                block = self.crossview_transformer_blocks[rank]
                update = block(x, given.view_indices[rank], given.camera, given.grid, given.sight)
                x = self.view_mixers[rank](x, update, crossview)
        return Tokens(x, text, tokens.conditioning)

    def last_memory(self, tokens: Tokens, given: Prepared) -> Memory:
        """The keys and values that frames give to the last temporal block, from their tokens before it."""
        block = self.temporal_transformer_blocks[-1]
        assert isinstance(block, TemporalBlock)
        return block.memory(tokens.image, given.frame_indices[-1], given.camera)

    def velocity(
        self, image: Tensor, conditioning: Tensor, latents: Tensor, timesteps: Tensor, given: Content
    ) -> Tensor:
        """From the tokens after the last block."""
        config, grid = self.config, [side // PATCH for side in latents.shape[-2:]]
        normed = self.norm_out(image.flatten(0, 2), _rows(conditioning, image.shape[:3]))
        patches = self.proj_out(normed).float()
        if (points := self.condition_image_adapter.points) and points.gate and given.layout:
            patches = points.blend(patches, normed, _rows(given.layout[-1], image.shape[:3]))
        patches = patches.reshape(-1, *grid, PATCH, PATCH, config.latent_channels)
        output = patches.permute(0, 5, 1, 3, 2, 4).reshape(latents.shape)
        if config.predicts == "velocity":
            return output
        sigma = per_clip(timesteps.float() / TIMESTEPS, latents)
        # An image at sigma 0 is clean already. Dividing by infinity gives it no velocity and no gradient.
        return (latents.float() - output) / torch.where(sigma > 0, sigma, torch.inf)


def _rows(values: Tensor, images: torch.Size) -> Tensor:
    """[B, T, V, ...] with a row for each image, or with one row if that stands for them all."""
    if values.shape[:3].numel() > 1:
        values = values.expand(*images, *values.shape[3:])
    return values.flatten(0, 2)
