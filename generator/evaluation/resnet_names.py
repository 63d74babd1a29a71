"""DETR's weights without timm: its ResNet is the network that transformers has too, under other names."""

from transformers import PreTrainedConfig, ResNetConfig

_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
_BLOCK = {
    **{f"conv{layer + 1}": f"layer.{layer}.convolution" for layer in range(3)},
    **{f"bn{layer + 1}": f"layer.{layer}.normalization" for layer in range(3)},
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


def replace_timm_resnet(config: PreTrainedConfig) -> dict[str, str] | None:
    """Changes the backbone of a DETR on a plain timm ResNet, and gives the `key_mapping` that loads its weights."""
    backbone = getattr(config, "backbone_config", None)
    if config.model_type != "detr" or backbone is None or backbone.model_type != "timm_backbone":
        return None
    if backbone.backbone not in _DEPTHS or backbone.output_stride not in (None, 32):
        return None
    config.backbone_config = ResNetConfig(depths=_DEPTHS[backbone.backbone])
    names = {"conv1": "embedder.embedder.convolution", "bn1": "embedder.embedder.normalization"}
    for stage in range(4):
        names |= {rf"layer{stage + 1}\.(\d+)\.{k}": rf"encoder.stages.{stage}.layers.\1.{v}" for k, v in _BLOCK.items()}
    # Files of transformers 5 have no `conv_encoder`.
    return {
        rf"backbone\.{level}model\.{old}\.": f"backbone.model.{new}."
        for level in (r"conv_encoder\.", "")
        for old, new in names.items()
    }
