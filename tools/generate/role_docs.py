"""A role's README and its commented defaults. What is particular to a role stands in its meta/readme.yml."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.shape import Key

from tools.generate.collection import FILES_URL, GALAXY, NAME, OLDEST_CORE, ROOT, read_yaml
from tools.generate.variables import entry_shape, known_keys, type_says_all, written_default

_WIDTH = 120
_EMPTY: dict[str, Any] = {"list": [], "dict": {}}

_README = """\
<!-- Written by `make generated` from meta/readme.yml and the variables' definitions. Do not edit. -->

# {name}.{role}

{about}

It works alone, or as the tag `{role}` of the playbook `{name}.site`.
The manual has more in [{title}]({url}{manual}).

## Requirements

{requirements}

## Variables

Every variable is optional, and [defaults/main.yml]({url}roles/{role}/defaults/main.yml) lists them for copying.
The collection's roles share their variables and remove what those no longer list, so give every role the same values,
best in the inventory. An unknown variable that starts with `gpufleet_` is an error.

| Variable | Type | Default | Meaning |
|---|---|---|---|
{rows}

The [variable reference]({url}docs/variables.md) explains the keys.
`ansible-doc -t role {name}.{role}` lists them at every depth.

## Example

One host is one cluster, with `ansible_connection: local`.

```yaml
{example}```

## Result

The role registers `{result}`. In check mode it writes nothing, and the result says what it would change.

| Key | Type | Meaning |
|---|---|---|
| `changed` | bool | Whether there is any change. |
| `changes` | list of str | Every change in order, each as a verb, a kind and a name. |
| `msg` | str | The changes in one line, or `nothing to change`. After a failure, its cause. |

A role that fails has no `changes`, and one that is skipped has no `msg` either. The playbook `site` skips a role whose
scheduler or autoscaler the cluster does not use. A role that tags leave out registers nothing.

## Licence

{licence}
"""

_DEFAULTS = """\
---
## Written by `make generated` from the variables' definitions. Do not edit.
##
## The collection applies these defaults itself, so that all its roles agree on them. To change one, copy its line
## into your inventory and remove the "# ". A variable without a value is not set.
"""


def readme(role: str, variables: Mapping[str, Key]) -> str:
    own = read_yaml(f"roles/{role}/meta/readme.yml")
    requirements = [*_common_requirements(), *own["requirements"]]
    return _README.format(
        name=NAME,
        role=role,
        url=FILES_URL,
        about=_wrapped(own["about"]),
        manual=own["manual"],
        title=(ROOT / own["manual"]).read_text().partition("\n")[0].removeprefix("# "),
        requirements="\n".join(_wrapped(text, "- ", "  ") for text in requirements),
        rows="\n".join(_row(name, key) for name, key in variables.items()),
        example=own["example"],
        result=result_name(role),
        licence=", ".join(GALAXY["license"]),
    )


def defaults(variables: Mapping[str, Key]) -> str:
    entries = (
        f"\n{_wrapped(_meaning(key).replace('`', ''), '## ', '## ')}\n" + f"# {name}: {_default(key)}".rstrip() + "\n"
        for name, key in variables.items()
    )
    return _DEFAULTS + "".join(entries)


def result_name(role: str) -> str:
    """Name the variable that a role registers.

    ansible-lint wants the role's name first. A name that starts with gpufleet_ would be refused as an unknown setting,
    and a plain one such as install_result could overwrite a user's own.
    """
    return f"{role}_gpufleet_result"


def _common_requirements() -> Iterator[str]:
    python = read_yaml("tests/config.yml")["modules"]["python_requires"].removeprefix(">=")
    libraries = " and ".join(f"`{line}`" for line in (ROOT / "requirements.txt").read_text().split())
    collections = " and ".join(f"`{name}{versions}`" for name, versions in GALAXY["dependencies"].items())
    yield f"The controller needs ansible-core {OLDEST_CORE} or later, and the collection {collections}."
    yield f"The modules need Python {python} or later, with {libraries}."
    yield (
        "The cluster needs Kubernetes 1.30 or later, and an account that may write what the role manages. "
        f"[`gpufleet-apply`]({FILES_URL}docs/awx.md#the-accounts) is such an account."
    )


def _row(name: str, key: Key) -> str:
    inner, default = entry_shape(key.shape), _default(key)
    kind = key.shape.type if inner is key.shape else f"list of {inner.type}"
    cells = (f"`{name}`", kind, f"`{default}`" if default else "unset", _meaning(key))
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _meaning(key: Key) -> str:
    inner = entry_shape(key.shape)
    if keys := known_keys(inner):
        return f"{key.description} {'It' if inner is key.shape else 'An entry'} takes the keys {_listed(keys, 'and')}."
    if inner.choices and inner.type == "str":
        return f"{key.description} {'It' if inner is key.shape else 'Each entry'} is {_listed(inner.choices, 'or')}."
    return key.description if type_says_all(inner) else f"{key.description} It must be {key.shape.summary}."


def _listed(words: Iterable[str], conjunction: str) -> str:
    *others, last = (f"`{word}`" for word in words)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _default(key: Key) -> str:
    """Write the default as one line of YAML, which is empty for a variable that is not set."""
    value = written_default(key)
    if value is None and (value := _EMPTY.get(key.shape.type)) is None:
        return ""
    return yaml.safe_dump(value, default_flow_style=True, width=1000).partition("\n")[0]


def _wrapped(text: str, first: str = "", further: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=further, break_long_words=False, break_on_hyphens=False
    )
