"""Writes gpufleet_plan_file: the plan as Markdown, and its data beside it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..module_utils._kube.failure import Failure
from ._files import absolute, file_name_of, write_files

VARIABLE = "gpufleet_plan_file"
# Near the top of both files, so that nothing else is ever overwritten.
_MARK = "Written by gpufleet.kueue.plan"


def plan_paths(given: str, host: str, is_one_of_several: bool) -> tuple[Path, Path]:
    """Return where the Markdown and the data go, once it is sure that this loses no other file."""
    path, name = absolute(given), file_name_of(host)
    if given.endswith("/") or path.is_dir() or path.suffix.lower() == ".json":
        raise Failure(f"{VARIABLE}: '{given}' must name a Markdown file, such as plan.md. The JSON goes beside it.")
    if is_one_of_several and name not in (*path.parts, path.stem) and not path.stem.endswith(f"-{name}"):
        path = path.with_stem(f"{path.stem}-{name}")
    paths = path, path.with_suffix(".json")
    for each in paths:
        try:
            with each.open("rb") as file:
                start = file.read(200)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise Failure(f"{VARIABLE}: cannot read {each}: {error.strerror}.") from error
        if start.strip() and _MARK.encode() not in start:
            raise Failure(f"{VARIABLE}: {each} exists, and is not a plan. Nothing was changed. Choose another name.")
    return paths


def write_plan(paths: tuple[Path, Path], host: str, document: dict[str, Any], refusal: str | None) -> None:
    """Write a refused plan too, so that an earlier one cannot be taken for it."""
    parts = [f"<!-- {_MARK} -->", f"## Plan for `{host.replace('`', '')}`"]
    if refusal:
        parts += ["**The run stops, and changes nothing.**", "\n".join(f"    {line}" for line in refusal.splitlines())]
        parts += ["With that consent, it would do this:"] if document else []
    markdown = "\n\n".join(filter(None, [*parts, document.get("markdown")]))
    data = {"about": _MARK, "format": 1, "cluster": host, "refusal": refusal, **document.get("data", {})}
    write_files({paths[0]: markdown + "\n", paths[1]: json.dumps(data, indent=1) + "\n"}, VARIABLE)
