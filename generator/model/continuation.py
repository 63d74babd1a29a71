"""The denoiser over the steps of one window, without the work that cannot change the frames that are being made."""

from collections.abc import Callable

from torch import Tensor

from generator.model.denoiser import Denoiser
from generator.model.features import Memory, Prepared, Tokens


class Continuation:
    """Gives what `Denoiser.forward` gives for the frames after the clean `references` [B, R, V, C, 2h, 2w].

    Frames meet only in temporal blocks. So the references are the same at every step up to the first of those, and
    of no further use once they have given the last its keys and values.
    """

    def __init__(
        self,
        denoiser: Denoiser,
        window: Prepared,
        references: Tensor,
        cache_depth: float | None = None,
        run: Callable[..., Tokens] | None = None,
    ) -> None:
        """`cache_depth` is the share of the blocks that a cached step runs. `run` stands in for `denoiser.run`."""
        self._denoiser, self._window, self._count = denoiser, window, references.shape[1]
        self._run = run or denoiser.run
        self._early, self._late = window.frames(slice(self._count)), window.frames(slice(self._count, None))
        blocks = denoiser.blocks
        meetings = [at for at, (kind, _) in enumerate(blocks) if kind == "temporal" and self._count]
        self._first, self._last = (meetings[0], meetings[-1]) if meetings else (0, 0)
        self._cut = None if cache_depth is None else min(max(1, round(cache_depth * len(blocks))), len(blocks) - 1)
        self._rest: Tensor | None = None
        """What the blocks from the cut on added to the image tokens, when they last ran."""
        self._memory: Memory | None = None
        if meetings:
            tokens = denoiser.embed(references, references.new_zeros(len(references), 1, 1), self._early)
            self._references = denoiser.run(blocks[: self._first], tokens, self._early)
            if self._first == self._last:
                self._memory = denoiser.last_memory(self._references, self._early)

    def __call__(self, latents: Tensor, timesteps: Tensor, cached: bool = False) -> Tensor:
        """The velocity of `latents` [B, T - R, V, C, 2h, 2w]. Axes of `timesteps` [B, T - R, V] may have length 1.

        If `cached`, the later blocks are taken to add what they added when they last ran.
        """
        denoiser, memory, front = self._denoiser, self._memory, None
        tokens = denoiser.embed(latents, timesteps, self._late)
        conditioning, frames, end = tokens.conditioning, latents.shape[1], len(denoiser.blocks)
        starts = sorted({0, self._first, self._last, self._cut or 0})
        for start, stop in zip(starts, [*starts[1:], end], strict=True):
            if start == self._cut:
                front = tokens.image[:, -frames:]
                if cached and self._rest is not None:
                    return denoiser.velocity(front + self._rest, conditioning, latents, timesteps, self._late)
            if start == self._first < self._last:
                tokens = self._references.followed_by(tokens)
            elif self._first < self._last == start:
                memory = denoiser.last_memory(tokens.frames(slice(self._count)), self._early)
                tokens = tokens.frames(slice(self._count, None))._replace(conditioning=conditioning)
            given = self._window if self._first <= start < self._last else self._late
            tokens = self._run(denoiser.blocks[start:stop], tokens, given, memory=memory)
        if front is not None:
            self._rest = tokens.image - front
        return denoiser.velocity(tokens.image, conditioning, latents, timesteps, self._late)
