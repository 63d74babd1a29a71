"""The UniMLVG denoiser: SD3's transformer with a layout adapter and temporal and cross-view blocks.

Attribute names are the keys of the released checkpoints.
"""

from dataclasses import dataclass

import torch
from diffusers.models.attention import JointTransformerBlock
from diffusers.models.embeddings import CombinedTimestepTextProjEmbeddings, PatchEmbed
from diffusers.models.normalization import AdaLayerNormContinuous
from torch import Tensor, nn

from generator.model.adapter import LayoutAdapter
from generator.model.blocks import CrossViewBlock, Mixer, TemporalBlock
from generator.model.config import PATCH, TIMESTEPS, DenoiserConfig
from generator.model.embeddings import SINUSOID_WIDTH, RayEmbedding, SinusoidMLP, scalar_embedding, sinusoid
from generator.model.inputs import DenoiserInputs, per_clip


@dataclass(frozen=True, eq=False)
class Prepared:
    """What stays the same over the steps of a window, at the model's width d. Axes of length 1 broadcast."""

    text: Tensor
    """[B, T, V, L, d]."""
    pooled: Tensor
    """[B, T, V, d]."""
    layout: tuple[Tensor, ...]
    """[B, T, V, h * w, d] for each of the first joint blocks."""
    camera: Tensor
    """[B, T, V, h * w, d]."""
    frame_indices: tuple[Tensor, ...]
    """[T, 1, 1, d] for each temporal block."""
    view_indices: tuple[Tensor, ...]
    """[V, 1, d] for each cross-view block."""
    row_mask: Tensor | None
    """[B, 1, V * w, V * w]."""
    grid: tuple[int, int]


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
            JointTransformerBlock(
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

        self.condition_image_adapter = LayoutAdapter(config.adapter, width)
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

    @property
    def dtype(self) -> torch.dtype:
        return self.proj_out.weight.dtype

    @property
    def device(self) -> torch.device:
        return self.proj_out.weight.device

    def prepare(self, inputs: DenoiserInputs) -> Prepared:
        """Does all the work that depends on neither the latents nor the timesteps."""
        if self.config.camera == "rays":
            camera = self.rayencoder(inputs.cameras, inputs.grid)
        else:
            camera = self.view_embedding(inputs.cameras.scalars)[..., None, :]
        frames, views = (torch.arange(count, device=self.device)[:, None] for count in camera.shape[1:3])
        mask, columns = inputs.view_mask, inputs.grid[1]
        if mask is not None:
            mask = mask.repeat_interleave(columns, dim=1).repeat_interleave(columns, dim=2)[:, None]
        return Prepared(
            text=self.context_embedder(inputs.text.tokens.to(self.dtype)),
            pooled=self.time_text_embed.text_embedder(inputs.text.pooled.to(self.dtype)),
            layout=() if inputs.layout is None else self.condition_image_adapter(inputs.layout),
            camera=camera,
            frame_indices=tuple(embed(frames)[:, None, None] for embed in self.time_pos_embeds),
            view_indices=tuple(embed(views)[:, None] for embed in self.view_pos_embeds),
            row_mask=mask,
            grid=inputs.grid,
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
        config, images = self.config, latents.shape[:3]
        time = self.time_text_embed.timestep_embedder(sinusoid(timesteps, SINUSOID_WIDTH).to(self.dtype))
        conditioning = (time + given.pooled).flatten(0, 2)
        text = given.text.expand(*images, -1, -1).flatten(0, 2)
        x = self.pos_embed(latents.flatten(0, 2).to(self.dtype)).contiguous().unflatten(0, images)

        for layer, block in enumerate(self.transformer_blocks):
            if layer < len(given.layout):
                x = x + given.layout[layer]
            text, x = block(x.flatten(0, 2), text, conditioning)
            x = x.unflatten(0, images)
            if temporal is not False and layer in config.temporal_layers:
                rank = config.temporal_layers.index(layer)
                update = self.temporal_transformer_blocks[rank](x + given.frame_indices[rank] + given.camera)
                x = self.time_mixers[rank](x, update, temporal)
            if crossview is not False and layer in config.crossview_layers:
                rank = config.crossview_layers.index(layer)
                embedded = x + given.view_indices[rank] + given.camera
                update = self.crossview_transformer_blocks[rank](embedded, given.grid, given.row_mask)
                x = self.view_mixers[rank](x, update, crossview)

        patches = self.proj_out(self.norm_out(x.flatten(0, 2), conditioning)).float()
        patches = patches.reshape(-1, *given.grid, PATCH, PATCH, config.latent_channels)
        output = patches.permute(0, 5, 1, 3, 2, 4).reshape(latents.shape)
        if config.predicts == "velocity":
            return output
        sigma = per_clip(timesteps.float() / TIMESTEPS, latents)
        # An image at sigma 0 is clean already. Dividing by infinity gives it no velocity and no gradient.
        return (latents.float() - output) / torch.where(sigma > 0, sigma, torch.inf)
