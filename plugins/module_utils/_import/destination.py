"""Writes the variables file. An existing file that differs is replaced only with `overwrite`."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .._kube.failure import Failure

# Ansible loads only the first of these that exists for a host, be it a file or a folder.
_SPELLINGS = ("", ".yml", ".yaml", ".json")


def file_in(folder: Path, host: str) -> Path:
    """Return the file for a host's variables, where Ansible loads it beside those that the host has."""
    name = host.replace(os.sep, "_")
    if os.path.isdir(folder / name):
        return folder / name / "gpufleet_import.yml"
    return refuse_shadowed_host_vars(folder / f"{name}.yml", name)


def refuse_shadowed_host_vars(path: Path, host: str) -> Path:
    """Refuse a file that would hide the host's other variables, or be hidden by them."""
    spellings = [path.parent / f"{host}{suffix}" for suffix in _SPELLINGS]
    if path in spellings and (others := [other for other in spellings if other != path and os.path.exists(other)]):
        raise Failure(
            f"gpufleet_import_dest: {others[0]} exists, and Ansible would load only one of it and {path.name}. "
            f"Keep the host's files in the folder {spellings[0]}{os.sep} and import to {path.parent}{os.sep}, "
            "or choose another destination."
        )
    return path


def save(path: Path, content: str, overwrite: bool, check_mode: bool) -> str | None:
    """Write the file, and return what it held before, or None if it needs no change."""
    try:
        before = path.read_text("utf-8-sig", "replace") if path.exists() else ""
        if _variable_lines(before) == _variable_lines(content):
            return None
        if before.strip() and not overwrite:
            raise Failure(
                f"{path} exists and differs, so it was left alone. Choose another gpufleet_import_dest, or set "
                "gpufleet_import_overwrite=true, which shows the difference with --check --diff."
            )
        if not check_mode:
            _replace(path.resolve(), content)
    except OSError as error:
        raise Failure(f"gpufleet_import_dest: cannot write {path}: {error.strerror}.") from error
    return before


def _variable_lines(text: str) -> list[str]:
    """Return the lines without comments, which change once a cluster is adopted and which users add to."""
    return [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]


def _replace(path: Path, content: str) -> None:
    """Write the file atomically. Half a file would be a valid inventory, and site.yml would prune the rest."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(content, "utf-8")
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
