"""Agent files: finding one, and telling its kind."""

import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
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
    folder, found = path.resolve().parent, [path]
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        # By name, so that an environment or a checkout below that folder does not count.
        if isinstance(file, str) and name.partition(".")[0] not in ("bridge", "generator"):
            home = folder.joinpath(*name.split("."))
            if Path(file) in (home.with_suffix(".py"), home / "__init__.py") and Path(file) != path.resolve():
                found.append(Path(file))
    return found


def _imported(path: Path) -> ModuleType:
    """As Python runs a script, with its folder on the path, but not as `__main__`."""
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "simreal_agent"
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec is not None
    sys.path.insert(0, str(path.resolve().parent))
    sys.modules[name] = module = module_from_spec(spec)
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
