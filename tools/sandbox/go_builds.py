"""Compiles Kueue and its neighbours from their unchanged Go modules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .settings import DEFAULT_KUEUE
from .toolchains import go, module_folder

KUEUE_MODULE = "sigs.k8s.io/kueue"
_NEIGHBOURS_GO = "1.26.6"


@dataclass(frozen=True)
class Libraries:
    """The library versions of a Kueue release. Go has compiled those already, which saves a neighbour minutes."""

    kueue: str = DEFAULT_KUEUE
    # Versions by module, where Kueue's do not suit.
    exceptions: Mapping[str, str] = field(default_factory=dict)

    def versions(self) -> dict[str, str]:
        template = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{end}}{{end}}"
        listed = go("list", "-deps", "-f", template, "./cmd/kueue", cwd=module_folder(KUEUE_MODULE, self.kueue))
        return {**dict(line.split() for line in listed.splitlines() if line), **self.exceptions}


def build_kueue(version: str, target: Path) -> None:
    go("build", "-o", str(target), "./cmd/kueue", cwd=module_folder(KUEUE_MODULE, version))


def build_neighbour(module: str, version: str, commands: list[str], target: Path, libraries: Libraries) -> None:
    replacements = (f"replace {name} => {name} {used}" for name, used in libraries.versions().items() if name != module)
    lines = ["module sandbox", f"go {_NEIGHBOURS_GO}", f"require {module} {version}", *replacements, ""]
    (target.parent / "go.mod").write_text("\n".join(lines))
    packages = [str(Path(module, command)) for command in commands]
    # With this setting, an older Go fetches the one that go.mod names.
    go("build", "-mod=mod", "-ldflags=-s -w", "-o", str(target), *packages, cwd=target.parent, GOTOOLCHAIN="auto")
