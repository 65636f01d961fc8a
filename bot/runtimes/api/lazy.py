"""Loads only those parts of the model libraries that are used, which saves about 20 MiB.

Their packages import every module in them just to re-export its names: an agent framework, and
thousands of classes for endpoints that Roost never calls. Here a name is imported when asked for.
"""

import ast
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

RE_EXPORTERS = {
    "anthropic.resources",
    "anthropic.resources.beta",
    "anthropic.types",
    "anthropic.types.beta",
    "griffe",
    "openai.types",
    "openai.types.chat",
    "openai.types.responses",
    "pydantic_ai",
    "pydantic_ai.models.openai",
    "pydantic_graph",
}


_importing = threading.Lock()


@contextmanager
def imports() -> Iterator[None]:
    """One thread at a time, as two that enter a circle of imports at different modules can fail."""
    with _importing:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        yield


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in RE_EXPORTERS else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        tree = ast.parse(self.get_data(self.path))
        exports = _Exports(self.name, tree)
        code = compile(exports.visit(tree), self.path, "exec", dont_inherit=True)
        origins = exports.origins

        def load(name: str) -> Any:
            if name not in origins:
                if own_getattr:
                    return own_getattr(name)
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            source, original = origins[name]
            setattr(module, name, getattr(import_module(source, self.name), original))
            return getattr(module, name)

        exec(code, vars(module))
        own_getattr = vars(module).get("__getattr__")
        vars(module)["__getattr__"] = load


class _Exports(ast.NodeTransformer):
    """Takes out a package's imports from its own modules, unless it uses the names itself."""

    def __init__(self, package: str, tree: ast.Module) -> None:
        self._package = package
        self._used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        self.origins: dict[str, tuple[str, str]] = {}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        source = "." * node.level + (node.module or "")
        names = {alias.asname or alias.name: (source, alias.name) for alias in node.names}
        own = node.module and source.startswith((".", f"{self._package}."))
        if not own or "*" in names or not self._used.isdisjoint(names):
            return node
        self.origins |= names
        return ast.copy_location(ast.Pass(), node)
