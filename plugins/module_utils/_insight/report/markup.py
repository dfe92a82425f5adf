"""HTML in which text stays text, and the frame of a page that runs no script and fetches nothing."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape

from .style import STYLE

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Markup that `tag` made. Every other string is escaped."""


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    given = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(text)}"' for key, text in attributes.items() if text
    )
    inner = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{given}>" if name in ("meta", "link") else f"<{name}{given}>{inner}</{name}>")


def glossary(meanings: Mapping[str, str]) -> Html:
    parts = (part for word, meaning in meanings.items() for part in (tag("dt", word), tag("dd", meaning)))
    return tag("section", tag("h2", "What the figures mean"), tag("dl", *parts))


def page(title: str, *parts: str, style: str = "") -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        # Without an icon, a browser asks the server for one.
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", Html(STYLE + style)),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', tag('h1', title), *parts), lang='en')}\n"
