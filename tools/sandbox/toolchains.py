"""Runs conda's solver and Go, from which the sandbox's programs come."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from . import cache
from .errors import SandboxError

_OLDEST_GO = (1, 26)


def conda(package: str, version: str) -> Path:
    async def install(prefix: Path) -> None:
        import rattler  # Slow to import, and only needed once.

        downloads = cache.root() / "conda"
        try:
            records = await rattler.solve(
                ["conda-forge"],
                [f"{package}={version}"],
                gateway=rattler.Gateway(cache_dir=downloads / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
        except Exception as error:  # rattler's errors share no base class.
            raise SandboxError(f"Could not install {package} {version} from conda-forge: {error}") from error

    what = f"Installing {package} {version} from conda-forge"
    return cache.installed(f"{package}-{version}", what, lambda prefix: asyncio.run(install(prefix)))


def go(*args: str, cwd: Path, **extra: str) -> str:
    env = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off", **extra}
    program = shutil.which("go")
    if program is None or _go_version(program) < _OLDEST_GO:
        program = str(conda("go-nocgo", "1.26") / "bin" / "go")
        env.pop("GOROOT", None)
    return run([program, *args], cwd, env)


def _go_version(go: str) -> tuple[int, ...]:
    answer = subprocess.run([go, "version"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"go(\d+)\.(\d+)", answer)
    return tuple(map(int, found.groups())) if found else ()


def module_folder(module: str, version: str) -> Path:
    return Path(json.loads(go("mod", "download", "-json", f"{module}@{version}", cwd=cache.root()))["Dir"])


def copy_writable(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, 0o755)  # Go's module cache is read-only, and copytree keeps that.


def run(command: list[str], cwd: Path, env: dict[str, str]) -> str:
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SandboxError(f"`{' '.join(command)}` failed:\n{(result.stderr or result.stdout)[-3000:]}")
    return result.stdout
