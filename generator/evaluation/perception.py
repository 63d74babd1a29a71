"""Object detectors and semantic segmenters of transformers, on pictures that already have the size to be used."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForObjectDetection, AutoModelForSemanticSegmentation
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from generator.errors import InputError
from generator.evaluation.backbones import Pictures
from generator.evaluation.detections import Detections
from generator.evaluation.pretrained import opened_model
from generator.evaluation.resnet_names import replace_timm_resnet
from generator.settings import default_device

_BATCH = {"cpu": 1, "cuda": 16}
"""A processor is fastest with one picture, whose features then fit its cache."""


class _Network:
    """Loads safetensors only, and runs no code from the model's folder."""

    def __init__(self, name: str, auto: Any, role: str, kind: str) -> None:
        self._device = default_device()
        with opened_model(name, role, kind) as folder:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            renamed = replace_timm_resnet(config)
            backbone = getattr(config, "backbone_config", None)
            if backbone is not None and backbone.model_type == "timm_backbone" and not find_spec("timm"):
                raise InputError("needs timm: run `pip install '.[verify]'` in a clone", f"{role} {name}")
            network, loading = auto.from_pretrained(
                folder,
                config=config,
                key_mapping=renamed,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
            )
            if missing := sorted(loading["missing_keys"]):
                raise ValueError(f"it has no weights for {missing[0]}")
            self._network = network.to(self._device, memory_format=torch.channels_last).eval()
            self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            self.classes: dict[int, str] = dict(config.id2label or {})

    @torch.inference_mode()
    def _outputs(self, pictures: Pictures) -> Iterator[Any]:
        for start in range(0, len(pictures), _BATCH[self._device]):
            batch = list(pictures[start : start + _BATCH[self._device]])
            inputs = self._processor(
                batch, do_resize=False, do_pad=False, input_data_format="channels_last", return_tensors="pt"
            )
            yield self._network(pixel_values=inputs.pixel_values.to(self._device, memory_format=torch.channels_last))


class Detector(_Network):
    def __init__(self, name: str) -> None:
        """`name` is on the hub, or a folder."""
        super().__init__(name, AutoModelForObjectDetection, "detector", "an object detector")

    def __call__(self, pictures: Pictures, min_score: float) -> list[Detections]:
        """[N, H, W, 3], RGB."""
        return [
            Detections(
                found["boxes"].double().clamp(0, 1).cpu().numpy(),
                found["scores"].double().cpu().numpy(),
                np.array([self.classes[label] for label in found["labels"].tolist()], object),
            )
            for output in self._outputs(pictures)
            for found in self._processor.post_process_object_detection(output, threshold=min_score)
        ]


class Segmenter(_Network):
    def __init__(self, name: str) -> None:
        """`name` is on the hub, or a folder."""
        super().__init__(name, AutoModelForSemanticSegmentation, "segmenter", "a semantic segmenter")

    def __call__(self, pictures: Pictures, size: tuple[int, int]) -> NDArray[np.int64]:
        """[N, H, W, 3], RGB, to each pixel's key of `classes`, at the width and height `size`."""
        maps = [
            torch.nn.functional.interpolate(logits[None], size[::-1], mode="bilinear").max(dim=1).indices.cpu()
            for output in self._outputs(pictures)
            for logits in output.logits
        ]
        return torch.cat(maps).numpy()
