"""The denoiser on a window that starts with clean frames, without the work on them that cannot change the others."""

import torch
from torch import Tensor

from generator.model.denoiser import Denoiser
from generator.model.features import Prepared, Tokens


class Continuation:
    """Gives what `Denoiser.forward` gives for the frames after `references` [B, R, V, C, 2h, 2w].

    Frames meet only in temporal blocks. So the references are the same at every step up to the first of those, and
    of no further use once they have given the last its keys and values.
    """

    def __init__(self, denoiser: Denoiser, window: Prepared, references: Tensor) -> None:
        self._denoiser, self._window, self._count = denoiser, window, references.shape[1]
        self._early, self._late = window.frames(slice(self._count)), window.frames(slice(self._count, None))
        blocks = denoiser.blocks
        meetings = [at for at, (kind, _) in enumerate(blocks) if kind == "temporal" and self._count]
        first, last = (meetings[0], meetings[-1]) if meetings else (0, 0)
        self._before, self._together, self._after = blocks[:first], blocks[first:last], blocks[last:]
        self._memory = None
        if meetings:
            tokens = denoiser.embed(references, references.new_zeros(references.shape[:3]), self._early)
            self._references = denoiser.run(self._before, tokens, self._early)
            if not self._together:
                self._memory = denoiser.last_memory(self._references, self._early)

    def __call__(self, latents: Tensor, timesteps: Tensor) -> Tensor:
        """The velocity of `latents` [B, T - R, V, C, 2h, 2w]."""
        denoiser, memory = self._denoiser, self._memory
        tokens = denoiser.run(self._before, denoiser.embed(latents, timesteps, self._late), self._late)
        if self._together:
            tokens = Tokens(*(torch.cat(pair, dim=1) for pair in zip(self._references, tokens, strict=True)))
            tokens = denoiser.run(self._together, tokens, self._window)
            memory = denoiser.last_memory(Tokens(*(part[:, : self._count] for part in tokens)), self._early)
            tokens = Tokens(*(part[:, self._count :] for part in tokens))
        tokens = denoiser.run(self._after, tokens, self._late, memory=memory)
        return denoiser.velocity(tokens, latents, timesteps)
