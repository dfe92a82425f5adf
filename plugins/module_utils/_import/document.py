"""Renders the variables file, quoted so that no imported text is read as a template, number or boolean."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from typing import Any

from .._kube.objects import Obj
from .findings import Findings

try:
    import yaml
except ImportError:
    # The module reports the missing library before anything is written.
    pass

# Later releases must go on reading every file that an earlier one wrote.
HEADER = "# gpufleet.kueue import, format 1"
_ADOPTION = (
    "Variables for site.yml: put this file in host_vars or group_vars. Preview with --check --diff. If the objects "
    "exist already, add -e gpufleet_allow=adopt once. That labels them app.kubernetes.io/managed-by: gpufleet, and "
    "from then on removing an entry here deletes its object. site.yml also labels nodes with their pool and the "
    "listed namespaces with kueue-managed, and makes a flavor for each pool."
)
_GUESSES = (
    "Variables for site.yml: put this file in host_vars or group_vars, and preview with --check. Each entry is a "
    "guess, and its comment says from what. docs/adoption.md leads from here to enforced queues."
)
_TEMPLATE = re.compile(r"\{[{%#]")
# Text to PyYAML, but a boolean or a number to other readers.
_AMBIGUOUS = re.compile(r"[yn]|[-+]?[0-9.][0-9._]*(e[-+]?[0-9]+)?|0o[0-7]+", re.IGNORECASE)


def sections(findings: Findings) -> dict[str, list[str]]:
    titled = {"Mended": findings.mended, "Not carried over": findings.not_carried, "Mind": findings.notes}
    return {title: list(dict.fromkeys(map(_one_line, items))) for title, items in titled.items()}


def remarks(findings: Findings) -> list[str]:
    lines = []
    for title, items in sections(findings).items():
        if items:
            lines += ["", f"{title}:", *(line for item in items for line in _wrapped(item, "- "))]
    return lines


def render(objects: Obj, findings: Findings) -> str:
    def written(name: str, entry: Obj) -> str:
        sources = (
            line for each in findings.sources.get((name, entry["name"]), ()) for line in _wrapped(_one_line(each))
        )
        return textwrap.indent(_comment(sources), "  ") + _dump({name: [entry]}).partition("\n")[2]

    about = _wrapped(_GUESSES if findings.sources else _ADOPTION)
    parts = [f"{HEADER}\n{_comment(['', *about, *remarks(findings)])}---"]
    parts += [_comment(_wrapped(why)) + _dump({name: value}) for name, (value, why) in findings.settings.items()]
    # PyYAML needs far more memory than the text takes, so it gets one entry at a time.
    parts += [f"{name}:\n" + "".join(written(name, entry) for entry in entries) for name, entries in objects.items()]
    return "\n".join(parts)


def _one_line(text: str) -> str:
    """Collapse text to one line. A line break would end the comment, and let what follows become a variable."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _wrapped(text: str, bullet: str = "") -> list[str]:
    """A command at the end gets a line of its own, so that it can be copied."""
    indent, (text, *command) = " " * len(bullet), re.split("(?<=:) (?=kubectl )", text, maxsplit=1)
    lines = textwrap.wrap(
        text, 110, initial_indent=bullet, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [*lines, *(f"{indent}  {each}" for each in command)]


def _comment(lines: Iterable[str]) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def _dump(value: Obj) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

    Dumper.add_representer(str, _represent_text)
    return str(yaml.dump(value, Dumper=Dumper, sort_keys=False, width=120, allow_unicode=True))


def _represent_text(dumper: Any, text: str) -> Any:
    if _TEMPLATE.search(text):
        return dumper.represent_scalar("!unsafe", text, style='"')
    quoted = _AMBIGUOUS.fullmatch(text) or not text.isprintable()
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if quoted else None)
