"""CHANGELOG.md, from the file in antsibull-changelog's format."""

import re
import textwrap

from tools.generate.collection import read_yaml


def changelog() -> str:
    titles = dict(read_yaml("changelogs/config.yaml")["sections"])
    releases = read_yaml("changelogs/changelog.yaml")["releases"]
    blocks = ["<!-- Written by `make generated` from changelogs/changelog.yaml. Do not edit. -->", "# Changelog"]
    for version in sorted(releases, key=lambda text: [int(part) for part in text.split(".")], reverse=True):
        changes = dict(releases[version]["changes"])
        blocks += [f"## {version}", _markdown(changes.pop("release_summary"))]
        for section in sorted(changes, key=list(titles).index):
            blocks += [f"### {titles[section]}", "\n".join(_markdown(text, "- ", "  ") for text in changes[section])]
    return "\n\n".join(blocks) + "\n"


def _markdown(rst: str, first: str = "", further: str = "") -> str:
    """Convert the two kinds of markup that entries use, literals and links, and wrap the lines."""
    text = re.sub(r"`([^`<]+) <([^>]+)>`__", r"[\1](\2)", rst).replace("``", "`")
    return textwrap.fill(
        text, 120, initial_indent=first, subsequent_indent=further, break_long_words=False, break_on_hyphens=False
    )
