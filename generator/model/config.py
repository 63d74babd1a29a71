"""The denoiser's architecture. The defaults are those that the released models share."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from generator.config import Config

LATENT_STRIDE = 8
"""Pixels along one side of a latent cell."""
PATCH = 2
"""Latent cells along one side of a token."""
TOKEN_STRIDE = LATENT_STRIDE * PATCH
TIMESTEPS = 1000
"""A timestep is this many times the noise level."""


class PointsConfig(Config):
    """The adapter's branch for projected points. Their colour is first encoded as by a draft autoencoder."""

    width: PositiveInt = 96
    channels: PositiveInt = 12
    """What that encoder keeps of a latent cell."""
    blend: bool = False
    """The encoder is the draft autoencoder's own, and the denoiser mends the points' latents instead of making all."""


class AdapterConfig(Config):
    """The network that turns layout images into one feature map for each of the first joint blocks."""

    unshuffle: PositiveInt = 8
    pool: PositiveInt = 2
    """Side of the average pool after the pixel unshuffle; 1 for none."""
    stages: PositiveInt = 6
    residual_units: NonNegativeInt = 2
    points: PointsConfig | None = None
    """If set, the model takes a recorded drive's projected points as further channels, and needs them."""

    @model_validator(mode="after")
    def _reaches_the_token_grid(self) -> Self:
        if self.unshuffle * self.pool != TOKEN_STRIDE:
            raise ValueError(f"unshuffle times pool must be {TOKEN_STRIDE}")
        return self


class DenoiserConfig(Config):
    """Blocks are counted from 0."""

    layers: PositiveInt
    """Number of joint image and text blocks."""
    heads: PositiveInt
    head_width: PositiveInt
    text_width: PositiveInt
    pooled_width: PositiveInt
    position_grid: PositiveInt
    """Side of the square position table, in tokens, which bounds the image size."""
    latent_channels: PositiveInt = 16
    depth_channels: Literal[0, 4, 16, 64] = 0
    """The last so many of the latent channels are a depth picture, at a quarter, a half or all of the resolution."""
    dual_attention_layers: tuple[NonNegativeInt, ...] = ()
    """Joint blocks with a second attention over the image alone."""
    qk_norm: bool = False
    """RMS norm on the queries and keys of every attention."""
    camera: Literal["rays", "scalars"] = "rays"
    temporal_layers: tuple[NonNegativeInt, ...] = ()
    """Joint blocks that a temporal block follows."""
    temporal_attention: Literal["full", "per_position"] = "full"
    crossview_layers: tuple[NonNegativeInt, ...] = ()
    """Joint blocks that a cross-view block follows."""
    feed_forward_multiple: PositiveInt = 4
    """Inner width of the temporal and cross-view blocks' feed-forward layers, over the model's width."""
    index_width: PositiveInt | None = None
    """Inner width of the MLPs that embed the frame and view index; four times the model's width if unset."""
    adapter: AdapterConfig = AdapterConfig()
    predicts: Literal["velocity", "clean"] = "velocity"
    """What the last layer gives. The denoiser returns a velocity either way."""

    @property
    def width(self) -> int:
        return self.heads * self.head_width

    @property
    def takes_points(self) -> bool:
        return self.adapter.points is not None

    def layout_only(self) -> "DenoiserConfig":
        """Without points and depth."""
        adapter, colors = self.adapter.model_copy(update={"points": None}), self.latent_channels - self.depth_channels
        return self.model_copy(update={"adapter": adapter, "latent_channels": colors, "depth_channels": 0})

    def size_fault(self, width: int, height: int) -> str | None:
        """Why images of that size cannot be generated, if they cannot."""
        limit = self.position_grid * TOKEN_STRIDE
        if all(0 < side <= limit and side % TOKEN_STRIDE == 0 for side in (width, height)):
            return None
        return f"width and height must be multiples of {TOKEN_STRIDE} up to {limit}, not {width}x{height}"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % 4:
            raise ValueError("heads times head_width must be a multiple of 4")
        if self.depth_channels and not self.takes_points:
            raise ValueError("depth_channels needs adapter.points")
        points, colors = self.adapter.points, self.latent_channels - self.depth_channels
        if points and points.blend and (self.predicts != "clean" or points.channels != colors):
            raise ValueError(f"adapter.points.blend needs `predicts: clean` and channels: {colors}")
        if self.depth_channels >= self.latent_channels:
            raise ValueError("latent_channels must count the autoencoder's channels and depth_channels together")
        if self.adapter.stages > self.layers:
            raise ValueError(f"the adapter has {self.adapter.stages} stages for only {self.layers} layers")
        for key in ("dual_attention_layers", "temporal_layers", "crossview_layers"):
            listed = list(getattr(self, key))
            if listed != sorted(set(listed)) or any(layer >= self.layers for layer in listed):
                raise ValueError(f"{key} must rise strictly and stay below {self.layers}")
        return self
