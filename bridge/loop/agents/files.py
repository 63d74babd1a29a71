"""Agent files: finding one, and telling its kind."""

import sys
from contextlib import suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from bridge.loop.agents.protocol import described, guarded
from bridge.loop.leaderboard.imports import supply_missing_modules
from generator.errors import InputError

EXAMPLES = Path(__file__).parents[1] / "examples"


def example_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(EXAMPLES.glob("[!_]*.py"))}


def find_agent(name_or_path: str | Path) -> Path:
    """The file of a path or of a shipped example's name."""
    path, examples = Path(name_or_path).expanduser(), example_files()
    try:
        if path.is_file():
            return path.absolute()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error
    if str(name_or_path).lower() in examples:
        return examples[str(name_or_path).lower()]
    raise InputError(f"no such file, and not an example agent ({', '.join(examples)})", path)


def config_file(config: str | Path) -> Path:
    """The file or folder in `--agent-config`. Some leaderboard agents take several settings in one, as FILE+MORE."""
    parts = str(config).split("+")
    for count in range(len(parts), 0, -1):
        with suppress(OSError):
            if (path := Path("+".join(parts[:count])).expanduser()).exists():
                return path
    raise InputError("no such file or folder", config)


def load_agent(path: Path) -> Any:
    """Runs the file in this process, and returns what `Host` takes. Each kind of file has its branch here."""
    supply_missing_modules()
    module = _imported(path)
    if callable(getattr(module, "get_entry_point", None)):
        from bridge.loop.leaderboard.agent import LeaderboardAgent

        return guarded(LeaderboardAgent, module, path)
    if isinstance(getattr(module, "Agent", None), type) and hasattr(module.Agent, "act"):
        return module.Agent
    if callable(getattr(module, "act", None)):
        return module
    cause = "defines neither a function act(observation) nor a class Agent with that method, nor get_entry_point()"
    raise InputError(cause, path)


def files_beside(path: Path) -> list[Path]:
    """The agent's file, and the source of the modules that have been imported from its folder."""
    top, found = _top_package(path), [path]
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        # By name, so that an environment or a checkout below that folder does not count.
        if isinstance(file, str) and name.partition(".")[0] not in ("bridge", "generator"):
            parts = name.split(".")
            homes = path.resolve().parent.joinpath(*parts), top.joinpath(*parts[1:])
            if any(Path(file) in (home.parent / f"{home.name}.py", home / "__init__.py") for home in homes):
                found += [Path(file)] if Path(file) != path.resolve() else []
    return list(dict.fromkeys(found))


def _top_package(path: Path) -> Path:
    """The file's folder, or the outermost of the packages that hold it."""
    top = path.resolve().parent
    while top.name.isidentifier() and (top.parent / "__init__.py").is_file():
        top = top.parent
    return top


class _FolderFinder(MetaPathFinder):
    """Makes one folder importable, and not all that lies beside it."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name, self._folder = name, folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        if (start := self._folder / "__init__.py").is_file():
            return spec_from_file_location(name, start)
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(self._folder)]
        return spec


def _package_of(path: Path) -> str:
    """The name of the file's folder as a package: its own, unless Python has that for something else."""
    name = (top := _top_package(path)).name
    if not name.isidentifier() or name == "__main__" or ((known := find_spec(name)) and not _is_at(known, top)):
        name = "simreal_agent_folder"
    sys.meta_path.append(_FolderFinder(name, top))
    return ".".join([name, *path.resolve().parent.relative_to(top).parts])


def _is_at(spec: ModuleSpec, folder: Path) -> bool:
    return any(Path(place).resolve() == folder for place in spec.submodule_search_locations or ())


def _imported(path: Path) -> ModuleType:
    """As Python runs a script, with its folder on the path, but as a module of that folder, not as `__main__`."""
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "simreal_agent"
    full_name = f"{_package_of(path)}.{name}"
    spec = spec_from_file_location(full_name, path, loader=SourceFileLoader(full_name, str(path)))
    assert spec is not None
    sys.path.insert(0, str(path.resolve().parent))
    sys.modules[name] = sys.modules[full_name] = module = module_from_spec(spec)
    # The name by which a process that the agent starts can import it.
    module.__name__ = name
    try:
        # Compiled afresh: cached bytecode goes by size and whole seconds, and misses a quick edit.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(f"not valid Python: {error.msg}", error.filename or path, error.lineno or None) from error
    except BaseException as error:
        raise InputError(f"cannot be loaded: {described(error)}", path) from error
    return module
