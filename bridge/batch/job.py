"""One job of a batch."""

from dataclasses import dataclass
from typing import Any

from bridge.batch.settings import Variant, file_name
from bridge.batch.sources import Source
from bridge.jobs.output import SCENE_FOLDER


@dataclass(frozen=True, slots=True)
class Job:
    source: Source
    variant: Variant

    def identity(self) -> dict[str, Any]:
        """What makes it the same job in another run. Any other change redoes it in the same folder."""
        case = {} if self.source.case is None else {"case": self.source.case}
        return {"source": str(self.source.path), **case, **self._scene(), **self.variant.options()}

    def options(self) -> dict[str, Any]:
        """Its own keywords of `convert`, `render` or `drive`."""
        parameters = {"parameters": self.source.parameters} if self.source.parameters else {}
        return self.variant.options() | parameters | self._scene()

    def _scene(self) -> dict[str, str]:
        return {} if self.source.scene is None else {"scene": self.source.scene}

    def settings(self) -> dict[str, Any]:
        """Its own part of what decides the result."""
        source = self.source
        return {"played": str(source.played), "parameters": source.parameters, "files": list(self.variant.contents)}

    def preferred_name(self) -> str:
        path, case = self.source.path, self.source.case
        stem = path.parent.name if path.name == SCENE_FOLDER else path.name if path.is_dir() else path.stem
        return (
            file_name(self.source.scene or stem, 100)
            + ("" if case is None else f"_case-{case:03}")
            + self.variant.label
        )
