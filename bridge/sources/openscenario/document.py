"""A scenario's XML with its parameters, expressions and catalog references resolved.

Nodes remember what was read from them. Whatever is left unread in a storyboard is not implemented, and is refused.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar, cast

from bridge.sources.openscenario.expressions import evaluate
from bridge.sources.openscenario.values import VALUE_TYPES, Variable, read_comparison, read_value
from bridge.sources.xml import Element, Node, cached_by_content, read_xml
from generator.errors import InputError

MAX_PARAMETER_CHAIN = 50
MAX_CATALOG_DEPTH = 20
MAX_CATALOG_ELEMENTS = 2_000_000
"""Summed over every use of a catalog entry."""

T = TypeVar("T")
_read_catalog_file = cached_by_content(lambda path: read_xml(path, "OpenSCENARIO"), most_files=64)


@dataclass(eq=False)
class Document:
    """What the nodes of one scenario share."""

    files: list[Path]
    minor_version: int
    is_carla: bool = False
    """Written in scenario_runner's left-handed dialect."""
    repairs: dict[str, None] = field(default_factory=dict)
    directories: dict[str, list[Path]] = field(default_factory=dict)
    """Of catalogs, by the tag of their entries."""
    catalogs: dict[Path, dict[str, dict[str, Node]]] = field(default_factory=dict)
    """By directory, catalog name and entry name."""
    catalog_elements: int = 0
    entries_used: list["ScenarioNode"] = field(default_factory=list)
    read: set[tuple[Element, str]] = field(default_factory=set)
    """Each attribute read; "" stands for the element itself and "*" for all that is in it."""
    resolving: list["Parameter"] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """What cannot be played. Reading goes on past each, so that all can be listed."""


@dataclass(eq=False)
class Parameter:
    name: str
    declaration: "ScenarioNode"
    source: "ScenarioNode"
    """The declaration, or an assignment that overrides it."""
    _text: str | None = None

    @property
    def type(self) -> str:
        return self.declaration.choice("parameterType", VALUE_TYPES)

    @cached_property
    def variable(self) -> Variable:
        """What conditions test and a ParameterAction changes. `$name` always stands for the declared value."""
        return Variable(self.type, read_value(self.source, self.type))

    def text(self) -> str:
        if self._text is None:
            chain = self.source.document.resolving
            if self in chain:
                circle = " -> ".join(parameter.name for parameter in [*chain[chain.index(self) :], self])
                raise self.source.error(f"circular parameters: {circle}")
            if len(chain) >= MAX_PARAMETER_CHAIN:
                raise self.source.error(f"parameters refer ahead more than the limit of {MAX_PARAMETER_CHAIN} deep")
            chain.append(self)
            self._text = self.source.text("value")
            chain.pop()
        return self._text

    def check(self) -> None:
        self.text()
        try:
            value = self.variable.value
        except InputError as error:
            raise self.source.error(f"parameter {self.name}: {error.cause}") from None
        groups = [group.children("ValueConstraint") for group in self.declaration.children("ConstraintGroup")]
        if groups and not any(all(read_comparison(rule, self.type)(value) for rule in group) for group in groups):
            allowed = " or ".join(" and ".join(f"{r.text('rule')} {r.text('value')}" for r in g) for g in groups)
            raise self.source.error(f"parameter {self.name} is {self.text()}, but must be {allowed}")


class ScenarioNode(Node):
    def __init__(
        self,
        element: Element,
        file: Path,
        document: Document,
        scopes: tuple[dict[str, Parameter], ...] = (),
        assignments: Mapping[str, "ScenarioNode"] | None = None,
        catalog_depth: int = 0,
    ) -> None:
        """`scopes` run from the innermost out. `assignments` override the element's own declarations."""
        super().__init__(element, file)
        self.document, self._scopes, self._catalog_depth = document, scopes, catalog_depth
        document.read.add((element, ""))
        if assignments or next(element.iterchildren("ParameterDeclarations"), None) is not None:
            self._declare(assignments or {})

    def text(self, name: str, default: str | None = None) -> str:
        self.document.read.add((self.element, name))
        text = super().text(name, default)
        if not text.startswith("$"):
            return text
        if not (text.startswith("${") and text.endswith("}")):
            return self.parameter(text[1:]).text()
        try:
            value = evaluate(text[2:-1], lambda name: self.parameter(name).text())
        except ValueError as error:
            if name == "name" or name.endswith("Ref"):
                return self._joined(text[2:-1])
            raise self.error(f'{name}="{text[:80]}": {error}') from None
        except RecursionError:
            raise self.error("expressions and parameters are nested too deeply") from None
        return str(value).lower() if isinstance(value, bool) else repr(value + 0.0).removesuffix(".0")

    def parameter(self, name: str) -> Parameter:
        for scope in self._scopes:
            if name in scope:
                return scope[name]
        raise self.error(f"parameter {name!r} is not declared")

    def path(self, name: str) -> Path:
        """A file reference, which is relative to the file that holds it."""
        return self.file.parent / self.text(name).replace("\\", "/")

    def lookup(self, name: str, known: Mapping[str, T], kind: str) -> T:
        """What an attribute refers to."""
        key = self.text(name)
        if key not in known:
            raise self.error(f"there is no {kind} named {key!r} (known: {', '.join(list(known)[:12]) or 'none'})")
        return known[key]

    def entity_references(self) -> list[Self]:
        """The elements at or under this one that name an entity."""
        holders = cast(list[Element], self.element.xpath("*[descendant-or-self::*/@entityRef]"))
        return [self] * self.has("entityRef") + [node for e in holders for node in self._wrap(e).entity_references()]

    def pick(self, implemented: Mapping[str, T]) -> T:
        """The entry for this element's tag."""
        if self.tag not in implemented:
            raise self.error(f"<{self.tag}> is not supported")
        return implemented[self.tag]

    def ignore(self, *attributes: str) -> None:
        """Declares that these attributes, or with none the whole element, have no effect on motion."""
        self.document.read.update((self.element, name) for name in attributes or ("*",))

    def attempt(self, read: Callable[[], T], fallback: T) -> T:
        """If this element cannot be read, lists the problem and gives a stand-in, which is never played."""
        try:
            return read()
        except InputError as error:
            self.ignore()
            self.document.problems.append(error)
            return fallback

    def list_unread(self) -> None:
        pending, read, problems = [self.element], self.document.read, self.document.problems
        while pending:
            node = Node(pending.pop(), self.file)
            if (node.element, "*") in read:
                continue
            if (node.element, "") not in read:
                problems.append(node.error(f"<{node.tag}> is not supported here"))
                continue
            for name in map(str, node.element.attrib):
                if name != "name" and (node.element, name) not in read:
                    problems.append(node.error(f"the attribute {name!r} of <{node.tag}> is not supported"))
            pending += node.element.iterchildren("*", reversed=True)

    def read_all(self, read: Callable[[Self], T]) -> list[T]:
        """Reads each child and lists what it left unread there and then, so that a long list leaves no long record."""
        document, results, outer = self.document, [], self.document.read
        try:
            for element in self.element.iterchildren("*"):
                document.read, used = set(), len(document.entries_used)
                results.append(read(child := self._wrap(element)))
                child.list_unread()
                for entry in document.entries_used[used:]:
                    entry.list_unread()
                del document.entries_used[used:]
        finally:
            document.read = outer
        self.ignore()
        return results

    def resolved(self, *tags: str) -> "ScenarioNode":
        """This element, or the catalog entry that it refers to; either way, one of `tags`."""
        node = self._catalog_entry(tags) if self.tag == "CatalogReference" else self
        if node.tag not in tags:
            raise self.error(f"<{node.tag}> is not supported here; expected " + " or ".join(f"<{t}>" for t in tags))
        return node

    def repair(self, change: str) -> None:
        self.document.repairs[f"{self.file.name}, line {self.line}: {change}."] = None

    def _joined(self, expression: str) -> str:
        """esmini's extension for making up names: `${$who + _brakes}`."""
        parts = expression.split(" + ")
        return "".join(self.parameter(part[1:].strip()).text() if part.startswith("$") else part for part in parts)

    def _wrap(self, element: Element) -> Self:
        return type(self)(element, self.file, self.document, self._scopes, None, self._catalog_depth)

    def _declare(self, assignments: Mapping[str, "ScenarioNode"]) -> None:
        scope: dict[str, Parameter] = {}
        self._scopes = (scope, *self._scopes)
        for declarations in self.children("ParameterDeclarations"):
            declarations.ignore()
            for node in declarations.children("ParameterDeclaration"):
                name = Node.text(node, "name").removeprefix("$")
                if name in scope:
                    node.repair(f"parameter {name!r} replaces the one declared on line {scope[name].declaration.line}")
                scope[name] = Parameter(name, node, assignments.get(name, node))
        for name, assignment in assignments.items():
            if name not in scope:
                assignment.repair(f"the catalog entry declares no parameter {name!r}, so its value is not used")
        for parameter in scope.values():
            parameter.check()

    def _catalog_entry(self, tags: tuple[str, ...]) -> "ScenarioNode":
        document, name = self.document, self.text("catalogName")
        if self._catalog_depth >= MAX_CATALOG_DEPTH:
            raise self.error(f"catalog references are circular, or nested over the limit of {MAX_CATALOG_DEPTH} deep")
        directories = [path for tag in tags for path in document.directories.get(tag, ())]
        catalogs = {key: entries for path in directories for key, entries in _catalogs_in(path, document).items()}
        if name not in catalogs:
            places = ", ".join(f"{path}{'' if path.is_dir() else ' (no such folder)'}" for path in directories)
            raise self.error(f"there is no catalog named {name!r} in {places or '<CatalogLocations>'}")
        entry = self.lookup("entryName", catalogs[name], f"entry of {name}")
        document.catalog_elements += sum(1 for _ in entry.element.iter())
        if document.catalog_elements > MAX_CATALOG_ELEMENTS:
            raise self.error(f"catalog references expand to over the limit of {MAX_CATALOG_ELEMENTS} elements")
        assignments = {}
        for assignment in self.children("ParameterAssignments/ParameterAssignment"):
            assignment.ignore()
            assignments[Node.text(assignment, "parameterRef").removeprefix("$")] = assignment
        node = ScenarioNode(entry.element, entry.file, document, self._scopes, assignments, self._catalog_depth + 1)
        document.entries_used.append(node)
        return node


def _catalogs_in(directory: Path, document: Document) -> dict[str, dict[str, Node]]:
    if directory not in document.catalogs:
        found: dict[str, dict[str, Node]] = {}
        by_file = {}
        for path in sorted(directory.glob("[!.]*.[xX][oO][sS][cC]")):
            for catalog in _read_catalog_file(path).children("Catalog"):
                document.files.append(path)
                entries = found.setdefault(catalog.text("name", path.stem), {})
                entries.update({entry.text("name", ""): entry for entry in reversed(catalog.children())})
                # Many files refer to a catalog by the name of its file.
                by_file[path.stem] = entries
        document.catalogs[directory] = by_file | found
    return document.catalogs[directory]


def _overrides(root: Node, values: Mapping[str, str], document: Document) -> dict[str, ScenarioNode]:
    """Each is a copy of its declaration, so that errors point to that line."""
    nodes = root.children("ParameterDeclarations/ParameterDeclaration")
    declared = {node.text("name").removeprefix("$"): node for node in nodes}
    overrides = {}
    for name, value in values.items():
        if name not in declared:
            cause = f"the scenario has no parameter {name!r} to set (declared: {', '.join(declared) or 'none'})"
            raise InputError(cause, root.file)
        element = copy(declared[name].element)
        try:
            element.set("value", value)
        except ValueError:
            raise declared[name].error(f"parameter {name} cannot be {value!r}: XML has no such characters") from None
        overrides[name] = ScenarioNode(element, root.file, document)
    return overrides


def read_document(path: Path, parameters: Mapping[str, str] | None = None) -> ScenarioNode:
    """The root of a scenario file."""
    plain = read_xml(path, "OpenSCENARIO")
    header = plain.child("FileHeader")
    if header.integer("revMajor") != 1:
        raise header.error(f"OpenSCENARIO {header.text('revMajor')}.x is not supported, only 1.x")
    if other := plain.find("Catalog"):
        raise other.error("this is a <Catalog>, not a scenario")
    if other := plain.find("ParameterValueDistribution"):
        raise other.error("<ParameterValueDistribution> is not supported; play the scenario file that it names")
    document = Document([path], header.integer("revMinor"), header.text("description", "").startswith("CARLA:"))
    root = ScenarioNode(plain.element, path, document, (), _overrides(plain, parameters or {}, document))
    for location in root.children("CatalogLocations/*"):
        directories = root.document.directories.setdefault(location.tag.removesuffix("Catalog"), [])
        directories += [directory.path("path") for directory in location.children("Directory")]
    return root
