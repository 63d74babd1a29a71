"""Asks a vision-language model for the five fields of a caption.

Small models do not keep to a format, so each field is a question of its own. The picture goes through the model once.
"""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from bridge.training.captions.fields import Fields
from generator.errors import InputError

# A question and how its answer begins. Given a list to choose from, small models take its last entry.
_TIME = "What time of day is it?", " The picture was taken during the"
_WEATHER = "What is the weather like?", " The weather is"
# The words that may come next, each with the one that rendering uses for it.
_TIMES = dict.fromkeys(("day", "daytime", "morning", "afternoon"), "daytime") | {"night": "night"}
_TIMES |= dict.fromkeys(("sunset", "evening", "dusk"), "sunset")
_WEATHERS = {"sunny": "clear sky", "clear": "clear sky", "wet": "rainy"}
_WEATHERS |= {word: word for word in ("cloudy", "overcast", "rainy", "snowy", "foggy")}
# A question, how its answer begins, and the most tokens that follow.
_SURROUNDINGS = "What kind of place is this? Answer in two or three words.", " It is a", 8
_OBJECTS = "List the objects in this picture, separated by commas.", " Objects:", 20
_DESCRIPTION = "Describe this picture briefly.", "", 40


class Captioner:
    """Any chat model of transformers' image-text-to-text kind with safetensors weights. It decodes greedily."""

    def __init__(self, name: str) -> None:
        on_gpu = torch.cuda.is_available()
        self._device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
        try:
            self._processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
            self._model = AutoModelForImageTextToText.from_pretrained(
                name, dtype="auto" if on_gpu else torch.float32, use_safetensors=True, trust_remote_code=False
            ).to(self._device)
            self._opening = os.path.commonprefix([self._chat("a"), self._chat("b")])  # noqa: RUF071
        except (OSError, ValueError, ImportError, AttributeError) as error:
            cause = f"cannot be loaded as a vision-language model: {str(error).strip().splitlines()[0]}"
            raise InputError(cause, name, "captioner") from error
        # Tiles would multiply the work, and a small picture has no detail for them.
        self._options = (
            {"do_image_splitting": False} if hasattr(self._processor.image_processor, "do_image_splitting") else {}
        )

    @torch.inference_mode()
    def describe(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Fields]:
        """The pictures, [H, W, 3], are all of one size."""
        images = [[Image.fromarray(picture)] for picture in pictures]
        inputs = self._processor(
            text=[self._opening] * len(images), images=images, return_tensors="pt", **self._options
        )
        inputs = inputs.to(self._device, self._model.dtype)
        output = self._model.generate(**inputs, max_new_tokens=1, do_sample=False, return_dict_in_generate=True)
        seen = inputs["input_ids"], output.cache
        columns = (
            self._choose(seen, *_TIME, _TIMES),
            self._choose(seen, *_WEATHER, _WEATHERS),
            [phrase(text) for text in self._answer(seen, *_SURROUNDINGS)],
            [object_list(text) for text in self._answer(seen, *_OBJECTS)],
            [sentences(text) for text in self._answer(seen, *_DESCRIPTION)],
        )
        return [Fields(*fields) for fields in zip(*columns, strict=True)]

    def _chat(self, question: str) -> str:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        return str(self._processor.apply_chat_template([turn], add_generation_prompt=True))

    def _tokens(self, text: str) -> list[int]:
        return list(self._processor.tokenizer.encode(text, add_special_tokens=False))

    def _generate(self, seen: tuple[torch.Tensor, Any], question: str, start: str, **options: Any) -> Any:
        """Goes on from the pictures. The sequences hold only the new tokens."""
        opening, state = seen
        asked = torch.tensor(self._tokens(self._chat(question).removeprefix(self._opening) + start)).to(opening)
        ids = torch.cat([opening, asked.expand(len(opening), -1)], dim=1)
        output = self._model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            cache=copy.deepcopy(state),
            do_sample=False,
            return_dict_in_generate=True,
            **options,
        )
        output.sequences = output.sequences[:, ids.shape[1] :]
        return output

    def _choose(self, seen: tuple[torch.Tensor, Any], question: str, start: str, words: Mapping[str, str]) -> list[str]:
        """The meaning of the word whose first token most likely comes next."""
        logits = self._generate(seen, question, start, max_new_tokens=1, output_logits=True).logits[0]
        firsts = [self._tokens(f"{start} {word}")[len(self._tokens(start))] for word in words]
        return [list(words.values())[best] for best in logits[:, firsts].argmax(dim=1).tolist()]

    def _answer(self, seen: tuple[torch.Tensor, Any], question: str, start: str, tokens: int) -> list[str]:
        answers = self._generate(seen, question, start, max_new_tokens=tokens).sequences
        return list(self._processor.batch_decode(answers, skip_special_tokens=True))


def phrase(answer: str) -> str:
    """Up to the first stop."""
    return " ".join(re.split(r"[.,;\n]", answer.strip())[0].lower().split())


def object_list(answer: str) -> str:
    """Each object once, without articles, and without the last if the answer was cut off in it."""
    text, *rest = re.split(r"\.+(?:\s|$)", re.sub(r"[][\"']", "", answer.replace("]", ".")).strip().lower())
    items = [" ".join(item.split()) for item in re.split(r",|;|\n|\band\b", text)]
    names = (re.sub(r"^([-*\d ]+|(a|an|the|some) )+", "", item) for item in (items if rest else items[:-1] or items))
    return ", ".join(dict.fromkeys(filter(None, names)))


def sentences(answer: str) -> str:
    """The first two whole sentences, or else what there is, without "In this image we can see" or the last stop."""
    text = re.sub(
        r"^(in )?th(is|e) (image|picture),? ((we|i) can see|shows|depicts|there (is|are)) ",
        "",
        " ".join(answer.split()),
        flags=re.I,
    )
    whole = [sentence.strip() for sentence in re.findall(r"(.+?)[.!?](?:\s|$)", text)]
    text = ". ".join(list(dict.fromkeys(whole))[:2]) or text.rstrip(",;: ")
    return text[:1].upper() + text[1:]
