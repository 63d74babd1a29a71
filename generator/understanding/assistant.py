"""A language model with Gaussian tokens before its instruction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch.nn.utils.rnn import pad_sequence

from generator.errors import InputError
from generator.gaussians.cloud import read_tensors
from generator.settings import default_device
from generator.understanding.config import GENERATOR_FOLDER, WEIGHTS_FILE, AssistantConfig, read_assistant_config
from generator.understanding.knowledge import Knowledge
from generator.understanding.language import LanguageModel
from generator.understanding.poses import lengthened, shortened
from generator.understanding.tokenizer import GaussianTokenizer

MAX_ANSWER_TOKENS = 400
_SHARPNESS = 20.0
"""Turns the cosines between tokens and words into logits."""


@dataclass(frozen=True, eq=False)
class Example:
    gaussians: Tensor
    """A sampled table; see `generator.understanding.tables`."""
    question: str
    answer: str = ""


@dataclass(frozen=True)
class Answer:
    text: str
    confidence: float
    """The geometric mean of its tokens' probabilities."""
    finished: bool
    """If not, it was cut off."""


class Assistant(nn.Module):
    """It reads the start token, the Gaussian tokens and the question on a line of its own, and then answers."""

    def __init__(self, config: AssistantConfig, device: torch.device) -> None:
        super().__init__()
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        self.config, self.language = config, LanguageModel(config.language_model, config.lora_rank, dtype)
        words = self.language.embed(list(range(0, self.language.embeddings.num_embeddings, 16)))
        self.tokenizer = GaussianTokenizer(config, words.shape[1], float(words.norm(dim=1).mean()))
        self.knowledge = config.knowledge and Knowledge(words.shape[1], *config.knowledge)
        self.generator: Path | None = None
        """The model that a joint stage trained with it."""
        self.to(device)

    def own_weights(self) -> dict[str, nn.Parameter]:
        """All but the language model's."""
        named = self.named_parameters()
        return {name: weight for name, weight in named if not name.startswith("language.") or ".lora_" in name}

    def length(self, example: Example) -> int:
        """In tokens."""
        return 1 + self.config.tokens + len(self._asked(example)) + self.answer_length(example.answer)

    def answer_length(self, answer: str) -> int:
        return len(self._ids(answer)) + 1

    def alignment_loss(self, examples: Sequence[Example]) -> Tensor:
        """Token n should be nearer to the embedding of the answer's word n than to these answers' other words."""
        answers = [torch.tensor(self._answered(example)[: self.config.tokens]) for example in examples]
        tokens = self._tokens(examples, [self.language.embed(self._asked(example)) for example in examples])
        vocabulary, targets = torch.cat(answers).unique(return_inverse=True)
        used = torch.cat([own[: len(answer)] for own, answer in zip(tokens, answers, strict=True)])
        cosines = normalize(used, dim=1) @ normalize(self.language.embed(vocabulary.tolist()), dim=1).T
        targets = targets.to(cosines.device)
        apart = 1 - cosines.gather(1, targets[:, None])[:, 0]
        return _mean_of_means(cross_entropy(_SHARPNESS * cosines, targets, reduction="none") + apart, answers)

    def read(self, examples: Sequence[Example]) -> tuple[Tensor, list[Tensor]]:
        """The loss of the given answers, and the decoder's states [length, C] at each one's tokens."""
        answers, prompts = [self._answered(example) for example in examples], self._prompts(examples)
        inputs = [
            torch.cat([prompt, self.language.embed(ids[:-1])]) for prompt, ids in zip(prompts, answers, strict=True)
        ]
        # Padding at the end needs no mask, since no token sees those after it.
        output = self.language.states(pad_sequence(inputs, batch_first=True), use_cache=False).last_hidden_state
        states = [own[len(p) - 1 : len(whole)] for own, p, whole in zip(output, prompts, inputs, strict=True)]
        targets = torch.tensor([word for ids in answers for word in ids], device=output.device)
        losses = cross_entropy(self.language.head(torch.cat(states)).float(), targets, reduction="none")
        return _mean_of_means(losses, states), states

    @torch.no_grad()
    def answer(self, examples: Sequence[Example], most_tokens: int = MAX_ANSWER_TOKENS) -> list[Answer]:
        """Greedily. An answer that the examples hold is not looked at."""
        language, prompts = self.language, self._prompts(examples)
        inputs, mask = pad_sequence(prompts, batch_first=True, padding_side="left"), _mask(prompts, "left")
        written: list[list[int]] = [[] for _ in examples]
        log_chances, rows, cache = [0.0] * len(examples), list(range(len(examples))), language.new_cache()
        for _ in range(min(most_tokens, language.context - mask.shape[1])):
            places = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, -inputs.shape[1] :]
            output = language.states(inputs, attention_mask=mask, position_ids=places, cache=cache, use_cache=True)
            chances, words = language.head(output.last_hidden_state[:, -1]).float().log_softmax(dim=1).max(dim=1)
            for row, word, chance in zip(rows, words.tolist(), chances.tolist(), strict=True):
                written[row].append(word)
                log_chances[row] += chance
            going = (words != language.end).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(rows):
                cache.batch_select_indices(going)
            rows, mask = [rows[row] for row in going], nn.functional.pad(mask[going], (0, 1), value=True)
            inputs = language.embed(words[going].tolist())[:, None]
        return [
            Answer(lengthened(language.text(ids)), math.exp(total / len(ids)), ids[-1] == language.end)
            for ids, total in zip(written, log_chances, strict=True)
        ]

    def _asked(self, example: Example) -> list[int]:
        return self._ids(f"\n{example.question}\n")

    def _answered(self, example: Example) -> list[int]:
        return [*self._ids(example.answer), self.language.end]

    def _ids(self, text: str) -> list[int]:
        return self.language.ids(shortened(text) if self.config.short_poses else text)

    def _tokens(self, examples: Sequence[Example], questions: list[Tensor]) -> Tensor:
        tables = [example.gaussians.to(questions[0].device) for example in examples]
        padded = pad_sequence(tables, batch_first=True, padding_value=1.0)
        return self.tokenizer(padded, _mask(tables), pad_sequence(questions, batch_first=True), _mask(questions))

    def _prompts(self, examples: Sequence[Example]) -> list[Tensor]:
        for example in examples:
            if (length := self.length(example)) > (most := self.language.context):
                cause = f"takes {length:,} tokens with its Gaussians, but the language model reads at most {most:,}"
                raise InputError(cause, place=f"question {example.question[:40]!r}")
        questions = [self.language.embed(self._asked(example)) for example in examples]
        start, tokens = self.language.embed([self.language.start]), self._tokens(examples, questions)
        return [torch.cat([start, own.float(), question]) for own, question in zip(tokens, questions, strict=True)]


def load_assistant(folder: str | Path) -> Assistant:
    """From the folder of a finished run, for answering."""
    folder = Path(folder).expanduser()
    config, file = read_assistant_config(folder), folder / WEIGHTS_FILE
    tensors = read_tensors(file)
    assistant = Assistant(config, torch.device(default_device())).requires_grad_(False).eval()
    if not tensors.get("base", torch.empty(0)).equal(base_mark(assistant)):
        raise InputError(f"was trained on other weights than {config.language_model} has now", file)
    for name, weight in assistant.own_weights().items():
        if name not in tensors or tensors[name].shape != weight.shape:
            raise InputError(f"expected a tensor of shape {list(weight.shape)}", file, name)
        weight.copy_(tensors[name])
    assistant.language.merge_lora()
    assistant.generator = folder / GENERATOR_FOLDER if config.knowledge else None
    return assistant


def base_mark(assistant: Assistant) -> Tensor:
    """Tells its language model from others."""
    return torch.tensor(list(assistant.language.digest.encode()), dtype=torch.uint8)


def _mask(rows: Sequence[Tensor], side: str = "right") -> Tensor:
    return pad_sequence([row.new_ones(len(row), dtype=torch.bool) for row in rows], True, padding_side=side)


def _mean_of_means(losses: Tensor, answers: Sequence[Tensor]) -> Tensor:
    """Each example counts the same, so it does not matter how a step is cut into passes."""
    return torch.stack([part.mean() for part in losses.split([len(answer) for answer in answers])]).mean()
