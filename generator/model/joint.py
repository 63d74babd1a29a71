"""SD3's block over the image and text tokens of each picture alone."""

from functools import partial

import torch
from diffusers.models.attention import FeedForward, JointTransformerBlock
from torch import Tensor, nn
from torch.nn import functional

from generator.model.layers import attend, by_head, chunks, cut, feed_forward, joined, project

_NORM_EPS = 1e-6


class JointBlock(JointTransformerBlock):
    """Trains as diffusers' block does. Without gradients it gives the same with less work and memory."""

    def projections(self) -> list[list[nn.Linear]]:
        """The query, key and value layers of the image, of the text and, if there is one, of the second attention."""
        found = [[attn.to_q, attn.to_k, attn.to_v] for attn in (self.attn, self.attn2) if attn is not None]
        found.insert(1, [self.attn.add_q_proj, self.attn.add_k_proj, self.attn.add_v_proj])
        return found

    def forward(self, image: Tensor, text: Tensor, conditioning: Tensor) -> tuple[Tensor | None, Tensor]:
        """[N, S, d], [N, L, d] and [N, d] to the text (None from the last block) and the image.

        One row of `text` or of `conditioning` stands for all N.
        """
        if torch.is_grad_enabled():
            return super().forward(image, text.expand(len(image), -1, -1), conditioning.expand(len(image), -1))
        active = functional.silu(conditioning)
        given = (image, text, self.norm1.linear(active)[:, None], self.norm1_context.linear(active)[:, None])
        parts = chunks(len(image), image.shape[1], image.device)
        texts, images = zip(*(self.transform(*(cut(x, 0, part) for x in given)) for part in parts), strict=True)
        return None if self.context_pre_only else joined(texts), joined(images)

    def transform(
        self, image: Tensor, text: Tensor, image_modulation: Tensor, text_modulation: Tensor
    ) -> tuple[Tensor | None, Tensor]:
        """One chunk. The modulations are [N, 1, k * d]."""
        width, size = image.shape[-1], image.shape[1]
        of_image, of_text = image_modulation.split(width, dim=-1), text_modulation.split(width, dim=-1)
        # The last block has the text's scale before its shift.
        text_shift, text_scale = of_text[::-1] if self.context_pre_only else of_text[:2]
        seen = self._attend(_modulated(image, *of_image[:2]), _modulated(text, text_shift, text_scale))
        update = torch.addcmul(image, of_image[2], self.attn.to_out[0](seen[:, :size].contiguous()))
        if self.attn2 is not None:
            update.addcmul_(of_image[8], self._attend_again(_modulated(image, *of_image[6:8])))
        image = _fed_forward(self.ff, update, *of_image[3:6])
        if self.context_pre_only:
            return None, image
        text = torch.addcmul(text, of_text[2], self.attn.to_add_out(seen[:, size:].contiguous()))
        return _fed_forward(self.ff_context, text, *of_text[3:6]), image

    def _attend(self, image: Tensor, text: Tensor) -> Tensor:
        """What the image's tokens see, then the text's, which ask nothing in the last block."""
        attn, (image_layers, text_layers, *_) = self.attn, self.projections()
        heads, skipped = partial(by_head, heads=attn.heads), int(self.context_pre_only)
        norms, text_norms = (attn.norm_q, attn.norm_k, None), (attn.norm_added_q, attn.norm_added_k, None)
        tokens = [heads(x, norm=norm) for x, norm in zip(project(image_layers, image), norms, strict=True)]
        for at, x in enumerate(project(text_layers[skipped:], text), start=skipped):
            tokens[at] = torch.cat([tokens[at], heads(x, norm=text_norms[at]).expand(len(image), -1, -1, -1)], dim=1)
        return attend(*tokens)

    def _attend_again(self, image: Tensor) -> Tensor:
        attn = self.attn2
        pairs = zip(project(self.projections()[2], image), (attn.norm_q, attn.norm_k, None), strict=True)
        return attn.to_out[0](attend(*(by_head(x, attn.heads, norm) for x, norm in pairs)))


def _modulated(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    """The layer norm of `x`, scaled and shifted: in one pass if all rows share the two."""
    if len(scale) == 1 and scale.dtype == x.dtype:
        return functional.layer_norm(x, x.shape[-1:], 1 + scale.flatten(), shift.flatten(), _NORM_EPS)
    # A CPU has a vectorised layer norm only for one with weights.
    plain = functional.layer_norm(x, x.shape[-1:], x.new_ones(x.shape[-1]), x.new_zeros(x.shape[-1]), _NORM_EPS)
    return torch.addcmul(shift, plain, 1 + scale)


def _fed_forward(layer: FeedForward, x: Tensor, shift: Tensor, scale: Tensor, gate: Tensor) -> Tensor:
    """Changes `x` in place."""
    return x.addcmul_(gate, feed_forward(layer, _modulated(x, shift, scale)))
