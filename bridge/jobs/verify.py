"""`render --verify`: a clip is judged as it is made, and made again with other seeds while it is flagged."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bridge.jobs.counts import check_counts, check_threshold
from bridge.jobs.output import Output, log
from bridge.scene.adherence_file import ADHERENCE_FILE
from generator.errors import InputError

if TYPE_CHECKING:
    from bridge.evaluation.adherence import Judge

MAX_RETRIES = 100
SEED_STEP = 1_000_000
"""Between the seeds of a clip's attempts: far enough not to repeat the neighbouring seeds of a batch."""


@dataclass(frozen=True)
class Verification:
    """The keywords of `render` that concern the check. Any of them turns it on."""

    verify: bool = False
    detector: "str | Path | Judge | None" = None
    min_adherence: float | None = None
    retries: int = 0
    verify_every: int | None = None

    def __post_init__(self) -> None:
        check_threshold(self.min_adherence)
        check_counts(verify_every=(self.verify_every, 1))
        if self.retries not in range(MAX_RETRIES + 1):
            raise InputError(f"must be from 0 to {MAX_RETRIES}, not {self.retries}", place="--retries")

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})

    def __bool__(self) -> bool:
        return self != Verification()

    def loaded_judge(self) -> "Judge":
        from bridge.evaluation.adherence import load_judge

        return load_judge(self.detector, self.verify_every)

    def run(self, output: Output, judge: "Judge", film: Callable[[int], None], seed: int, progress: bool) -> None:
        """Leaves the best attempt in `output`, the earliest among equals. `film` writes the videos of a seed."""
        from bridge.evaluation.adherence import judge_folder

        others, attempts = set(output.folder.iterdir()), list[dict[str, Any]]()
        with tempfile.TemporaryDirectory(dir=output.folder) as shelf:
            others.add(Path(shelf))
            for attempt in range(self.retries + 1):
                film(own := (seed + attempt * SEED_STEP) % 2**64)
                with output.timed("adherence"):
                    judged = judge_folder(output.folder, judge, self.min_adherence, progress)
                attempts.append({"seed": own, "score": judged["score"], "flagged": judged["flagged"]})
                _move(set(output.folder.iterdir()) - others, Path(shelf, str(own)))
                if not judged["flagged"]:
                    break
                if attempt < self.retries:
                    log.info(f"Adherence is {judged['score']:.2f} with seed {own}; trying another seed")
            best = max(attempts, key=lambda tried: (not tried["flagged"], tried["score"] or 0))
            _move(set(Path(shelf, str(best["seed"])).iterdir()), output.folder)
        output.record |= {"seed": best["seed"], "attempts": attempts}
        if best["flagged"]:
            figures = f"{best['score']:.2f}, below {judged['threshold']:g}"
            output.warn(f"the clip is flagged: its adherence is {figures}; {ADHERENCE_FILE} lists the failures")


def _move(entries: set[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for entry in entries:
        entry.rename(folder / entry.name)
