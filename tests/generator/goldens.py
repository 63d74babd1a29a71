"""Reads the golden files of the reference implementation. Every size comes from the files themselves."""

import json
from pathlib import Path

import numpy as np
import yaml
from safetensors.numpy import load_file

from generator.conditions import Conditions
from generator.model.config import AdapterConfig, DenoiserConfig

VARIANTS = ("unimlvg", "ctsd35", "streaming")


def read_json(path):
    return json.loads(Path(path).read_text())


def golden_config(samples, variant):
    return read_json(samples / "reference" / variant / "config.json")


def denoiser_config(architecture):
    """The reference's architecture keys in our terms."""
    adapter = architecture["condition_image_adapter_config"]
    return DenoiserConfig(
        layers=architecture["num_layers"],
        heads=architecture["num_attention_heads"],
        head_width=architecture["attention_head_dim"],
        text_width=architecture["joint_attention_dim"],
        pooled_width=architecture["pooled_projection_dim"],
        position_grid=architecture["pos_embed_max_size"],
        latent_channels=architecture["in_channels"],
        dual_attention_layers=architecture.get("dual_attention_layers", ()),
        qk_norm=architecture.get("qk_norm") == "rms_norm",
        camera={"explicit": "rays", "implicit": "scalars"}[architecture["perspective_modeling_type"]],
        temporal_layers=architecture["temporal_block_layers"],
        temporal_attention={"full": "full", "pointwise": "per_position"}[architecture["temporal_attention_type"]],
        crossview_layers=architecture["crossview_block_layers"],
        adapter=AdapterConfig(
            unshuffle=adapter["downscale_factor"],
            pool=2 ** sum(adapter["is_downblocks"]),
            stages=len(adapter["channels"]),
            residual_units=adapter["num_res_blocks"],
        ),
    )


def sampling_settings(run):
    """A golden run's or a manifest's settings in our terms."""
    window = run.get("window_frames") or run["queue_frames"]
    queue = "text_refresh_interval" in run
    return {
        "sampler": "queue" if queue else "windows",
        "steps": run["steps"],
        "guidance": run["guidance_scale"],
        "window": window,
        "carried_frames": run.get("reference_frames", 0),
        "empty_layout": run["unconditional_layout_value"],
        "view_mask": run.get("uses_crossview_mask", True),
        "text_interval": run.get("text_refresh_interval", 1),
        "step_padding": not queue,
    }


def write_golden_model(samples, variant, folder, run=None):
    """Writes a model YAML for the tiny golden checkpoint and base folder, sampled as in `run`; gives its path."""
    reference, config = samples / "reference", golden_config(samples, variant)
    settings = config["runs"][run or ("with_mask" if variant == "streaming" else "no_reference")]
    height, width = clip_arrays(samples)["box_images"].shape[-2:]
    model = {
        "extends": variant,
        "checkpoint": str(reference / variant / "model.pth"),
        "base": str(reference / "sd3_base"),
        "size": [width, height],
        "trained": {"sizes": [[width, height]]},
        "denoiser": denoiser_config(config["architecture"]).model_dump(mode="json"),
        "sampling": sampling_settings(settings),
    }
    path = Path(folder) / f"golden_{variant}.yaml"
    path.write_text(yaml.safe_dump(model))
    return path


def clip_arrays(samples):
    return load_file(samples / "reference" / "clip" / "inputs.safetensors")


def golden_conditions(arrays, layout, prompts, fps):
    """Conditions from a golden's raw cameras, which have a frame axis and no batch axis."""
    for key in ("intrinsics", "image_size_wh", "camera_to_ego"):
        assert (arrays[key] == arrays[key][0]).all(), f"{key} changes over time"
    sizes, intrinsics = arrays["image_size_wh"][0], arrays["intrinsics"][0].astype(np.float64)
    intrinsics[:, :2] /= sizes[:, :, None]
    poses = arrays.get("ego_to_world", np.broadcast_to(np.eye(4), arrays["camera_to_ego"].shape))
    ego_from_camera = arrays["camera_to_ego"][0].astype(np.float64)
    return Conditions(layout, intrinsics, sizes, ego_from_camera, poses.astype(np.float64), prompts, float(fps))


def golden_clip(samples):
    """The input of the video and training runs."""
    arrays = clip_arrays(samples)
    prompts = tuple(map(tuple, read_json(samples / "reference" / "clip" / "prompts.json")["prompts"]))
    layout = np.concatenate([arrays["box_images"], arrays["map_images"]], axis=2)
    return golden_conditions(arrays, layout, prompts, arrays["fps"])
