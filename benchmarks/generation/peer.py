"""OpenDWM as a worker: its own pipeline, imported from the user's checkout and set up by its own example files."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from .serving import Clip, serve

_EXAMPLES = {
    "unimlvg": "examples/ctsd_unimlvg_6views_video_generation.json",
    "streaming": "configs/experimental/streaming/ctsd_35_xs_df6v3_tirda_bm_nwao_streaming.json",
}


def import_pipelines(checkout: str) -> ModuleType:
    """OpenDWM's `dwm` package, with its pipelines imported."""
    # These look for torchvision when they are first used, so they come before its stand-in.
    from diffusers import AutoencoderKL, SD3Transformer2DModel, UNetSpatioTemporalConditionModel  # noqa: F401
    from transformers import CLIPTextModelWithProjection, T5EncoderModel  # noqa: F401

    # Only its previews use torchvision, which need not be installed.
    sys.modules.setdefault("torchvision", ModuleType("torchvision"))
    sys.path.insert(0, str(Path(checkout) / "src"))
    import dwm.pipelines.ctsd

    return dwm


def pipeline_settings(checkout: str, model: dict[str, Any]) -> dict[str, Any]:
    """Its example for one of our models, cut to that model's sizes."""
    settings = json.loads((Path(checkout) / _EXAMPLES[model["name"]]).read_text())["pipeline"]
    network, denoiser, sampling = settings["model"], model["denoiser"], model["sampling"]
    width, stages = denoiser["heads"] * denoiser["head_width"], denoiser["adapter"]["stages"]
    network |= {
        "num_layers": denoiser["layers"],
        "num_attention_heads": denoiser["heads"],
        "attention_head_dim": denoiser["head_width"],
        "caption_projection_dim": width,
        "joint_attention_dim": denoiser["text_width"],
        "pooled_projection_dim": denoiser["pooled_width"],
        "pos_embed_max_size": denoiser["position_grid"],
        "dual_attention_layers": denoiser["dual_attention_layers"],
        "temporal_block_layers": denoiser["temporal_layers"],
        "crossview_block_layers": denoiser["crossview_layers"],
    }
    adapter = network["condition_image_adapter_config"]
    adapter |= {"channels": [width] * stages, "is_downblocks": adapter["is_downblocks"][:stages]}
    settings["inference_config"] |= {
        "inference_steps": sampling["steps"],
        "sequence_length_per_iteration": sampling["window"],
        "reference_frame_count": sampling["carried_frames"],
    }
    return settings


def as_batch(clip: Clip) -> dict[str, Any]:
    """A clip as its data loaders give one."""
    frames, views = clip["layout"].shape[:2]

    def every_frame(values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).float().expand(1, frames, *values.shape).contiguous()

    layout, intrinsics = torch.from_numpy(clip["layout"])[None] / 255, clip["intrinsics"].copy()
    intrinsics[:, :2] *= clip["image_sizes"][:, :, None]
    return {
        "pts": torch.zeros(1, frames, views),
        "fps": torch.tensor([float(clip["fps"])]),
        "clip_text": [clip["prompts"].tolist()],
        "3dbox_images": layout[:, :, :, :3],
        "hdmap_images": layout[:, :, :, 3:],
        "camera_intrinsics": every_frame(intrinsics),
        "camera_transforms": every_frame(clip["ego_from_camera"]),
        "image_size": every_frame(clip["image_sizes"]),
        "ego_transforms": torch.from_numpy(clip["world_from_ego"]).float()[None],
        "crossview_mask": torch.from_numpy(clip["view_mask"])[None],
    }


class Peer:
    def __init__(self, checkout: str, model: str, device: str, dtype: str) -> None:
        self._dwm, precision = import_pipelines(checkout), getattr(torch, dtype)
        ours = json.loads((Path(model) / "model.yaml").read_text())
        settings, self._sampling = pipeline_settings(checkout, ours), ours["sampling"]
        # Its examples quantise the text encoders, which saves memory but costs time and changes the result.
        settings["common_config"] |= {
            "text_encoder_load_args": {"torch_dtype": precision},
            "autocast": {
                "device_type": "cuda" if device == "cuda" else "cpu",
                "dtype": precision,
                "enabled": precision != torch.float32,
            },
        }
        # Random first weights take half a minute to draw on the CPU.
        with torch.device(device):
            network = self._dwm.common.create_instance_from_config(settings.pop("model"))
        if device == "meta":
            network.register_forward_pre_hook(_halved, with_kwargs=True)
        settings |= {"pretrained_model_name_or_path": ours["base"], "model_checkpoint_path": ours["checkpoint"]}
        self._pipeline = self._dwm.common.create_instance_from_config(
            settings, output_path=None, config={}, device=torch.device(device), model=network, model_dtype=precision
        )

    @torch.no_grad()
    def generate(self, clip: Clip, steps: int | None, lap: Callable[[], None]) -> np.ndarray:
        pipeline, batch = self._pipeline, as_batch(clip)
        views, _, height, width = clip["layout"].shape[1:]
        shape = (1, self._sampling["window"], views, 16, height // 8, width // 8)
        pipeline.inference_config["inference_steps"] = steps or self._sampling["steps"]
        pipeline.generator.manual_seed(0)
        if self._sampling["sampler"] == "queue":
            images = self._queued(batch, shape, lap)
        else:
            with pipeline.model.register_forward_hook(lambda *_: lap()):
                images = _bytes(pipeline.autoregressive_inference_pipeline(shape, batch, "pt")["images"])
        return images.reshape(-1, views, height, width, 3)

    def _queued(self, batch: dict[str, Any], shape: tuple[int, ...], lap: Callable[[], None]) -> np.ndarray:
        pipeline, cut, frames = self._pipeline, self._dwm.functional.take_sequence_clip, []
        pipeline.reset_streaming(shape, "pt")
        for index in range(batch["pts"].shape[1]):
            frame = {key: cut(value, index, index + 1) for key, value in batch.items()}
            pipeline.send_frame_condition(frame | {"crossview_mask": batch["crossview_mask"]})
            if (images := pipeline.receive_frame()) is not None:
                frames.append(_bytes(images))
            lap()
        return np.stack(frames)


def _halved(_: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    """In place of autocast, which the meta device lacks."""
    return args, kwargs | {key: kwargs[key].half() for key in ("condition_image_tensor", "camera2referego")}


def _bytes(images: torch.Tensor) -> np.ndarray:
    return (images * 255).round().to(torch.uint8).permute(0, 2, 3, 1).cpu().numpy()


if __name__ == "__main__":
    serve(Peer)
