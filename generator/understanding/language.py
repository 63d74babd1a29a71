"""The language model: its words, and its decoder with low-rank changes."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer, DynamicCache

from generator.checkpoints import weights_digest
from generator.evaluation.pretrained import opened_model
from generator.understanding.config import require


class LanguageModel(nn.Module):
    """Of a vision-language model, only the text decoder is kept."""

    _lora: Any

    def __init__(self, name: str, lora_rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        require("peft")
        with opened_model(name, "language model", "a language model") as folder:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if config.is_encoder_decoder:
                raise ValueError("it has an encoder, but a decoder alone is needed")
            kind = AutoModelForImageTextToText if hasattr(config, "vision_config") else AutoModelForCausalLM
            network, loading = kind.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, dtype=dtype, output_loading_info=True
            )
            if missing := sorted(loading["missing_keys"]):
                raise ValueError(f"it has no weights for {missing[0]}")
            source = folder if Path(name).expanduser().is_dir() else name
            self._words = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            if self._words.eos_token_id is None:
                raise ValueError("its tokenizer has no token that ends a text")
            self.decoder, self.head = network.get_decoder(), network.get_output_embeddings()
        self.end: int = self._words.eos_token_id
        self.start: int = self.end if self._words.bos_token_id is None else self._words.bos_token_id
        self.context: int = getattr(self.decoder.config, "max_position_embeddings", 1 << 15)
        self.digest = weights_digest(weight.bfloat16() for weight in self.requires_grad_(False).parameters())
        """The same in either precision."""
        self._add_lora(lora_rank)

    @property
    def embeddings(self) -> nn.Embedding:
        return self.decoder.get_input_embeddings()

    def ids(self, text: str) -> list[int]:
        """The names of special tokens stay text."""
        return self._words(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def text(self, ids: list[int]) -> str:
        return self._words.decode(ids, skip_special_tokens=True).strip()

    def embed(self, ids: list[int]) -> Tensor:
        """[len(ids), C] in float32."""
        return self.embeddings(torch.tensor(ids, dtype=torch.long, device=self.head.weight.device)).float()

    def states(self, inputs: Tensor, **options: Any) -> Any:
        """The decoder's output for embeddings [B, L, C]."""
        return self.decoder(inputs_embeds=inputs.to(self.head.weight.dtype), **options)

    def new_cache(self) -> DynamicCache:
        return DynamicCache(config=self.decoder.config)

    def lora_weights(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if ".lora_" in name]

    def merge_lora(self) -> None:
        """For answering only."""
        self._lora.merge_and_unload()

    def _add_lora(self, rank: int) -> None:
        """On every linear layer of the decoder. They change nothing until they are trained."""
        import peft

        kinds = {name: type(module).__name__ for name, module in self.decoder.named_modules(prefix="decoder")}
        targets = [name for name, kind in kinds.items() if kind in ("Linear", "Conv1D")]
        settings = peft.LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules=targets, fan_in_fan_out="Conv1D" in kinds.values()
        )
        # Kept out of the submodules, where it would give every weight a second name.
        self.__dict__["_lora"] = peft.LoraModel(nn.ModuleDict({"decoder": self.decoder}), settings, "default")
        for weight in self.lora_weights():
            weight.data = weight.data.float()
