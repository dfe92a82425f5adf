"""What `ansible-test sanity` is to ignore. It also fails on an entry that is not needed, so each is found anew."""

import ast
from collections.abc import Callable, Iterator

from tools.driver.controllers import CONTROLLERS
from tools.generate.collection import OLDEST_CORE, ROOT


def supported_cores() -> list[str]:
    """List every ansible-core from the oldest that the collection takes to the newest that is tested."""
    newest = max(int(core.removeprefix("2.")) for core in CONTROLLERS)
    return [f"2.{minor}" for minor in range(int(OLDEST_CORE.removeprefix("2.")), newest + 1)]


def ignore_list() -> str:
    lines = [
        f"{path.relative_to(ROOT)} yamllint:multiple-yaml-documents # a manifest for kubectl"
        for path in ROOT.glob("awx/rbac/*.yaml")
        if "\n---\n" in path.read_text()
    ]
    for path in ROOT.glob("plugins/**/*.py"):
        lines += [f"{path.relative_to(ROOT)} {finding}" for finding in findings(path.read_text())]
    return "".join(f"{line}\n" for line in sorted(lines))


def findings(source: str) -> list[str]:
    """List what ansible-test would report of this Python file, each with the reason to ignore it."""
    module = ast.parse(source)
    return [finding for finding, applies in _FINDINGS.items() if applies(module)]


def _binds_underscore(module: ast.Module) -> bool:
    return any(
        (isinstance(node, ast.Name) and node.id == "_" and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.FunctionDef) and any(arg.arg == "_" for arg in node.args.args))
        for node in ast.walk(module)
    )


def _has_union_in_alias(module: ast.Module) -> bool:
    values = (statement.value for statement in module.body if isinstance(statement, ast.Assign))
    return any(
        isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant) and node.right.value is None
        for value in values
        for node in ast.walk(value)
    )


def _passes_positional_name_as_keyword(module: ast.Module) -> bool:
    positional = {
        (node.name, arg.arg)
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef) and node.args.kwarg
        for arg in node.args.posonlyargs
    }
    return any((ast.unparse(call.func), word.arg) in positional for call in _calls(module) for word in call.keywords)


def _calls_urlopen_of_own_pool(module: ast.Module) -> bool:
    # urllib's function of that name is what the test is meant to find, and stays an error.
    names = (ast.unparse(call.func) for call in _calls(module))
    return any(name.startswith("self.") and name.endswith(".urlopen") for name in names)


def _calls(module: ast.Module) -> Iterator[ast.Call]:
    return (node for node in ast.walk(module) if isinstance(node, ast.Call))


_FINDINGS: dict[str, Callable[[ast.Module], bool]] = {
    "pylint:disallowed-name # _ marks a value that is not used": _binds_underscore,
    "pylint:unsupported-binary-operation # a union of types, which Python 3.11 has": _has_union_in_alias,
    "pylint:kwarg-superseded-by-positional-arg # the keyword is meant for **attributes": (
        _passes_positional_name_as_keyword
    ),
    "replace-urlopen # a method of urllib3's pool": _calls_urlopen_of_own_pool,
}
