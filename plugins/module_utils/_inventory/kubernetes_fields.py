"""Readers for Kubernetes' own formats: names, labels, selectors, taints and quantities."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from .._kube import quantity
from .._kube.objects import Obj
from .fields import (
    Choice,
    Field,
    Invalid,
    ListOf,
    MapOf,
    Option,
    Record,
    Text,
    as_mapping,
    as_structure,
    child,
    comma_hint,
    cut_at_comma,
    describe,
    is_empty,
    lacks_space,
    mapping_shape,
    trimmed,
)
from .problems import Problems
from .shape import Entries, Numbers, Shape

_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL.pattern}(\.{_DNS_LABEL.pattern})*")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")


def _bad_name(text: str, pattern: re.Pattern[str], longest: int, allowed: str) -> str | None:
    if len(text) > longest:
        return f"has {len(text)} characters, and Kubernetes allows {longest}."
    if pattern.fullmatch(text):
        return None
    mended = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    hint = f" Try '{mended}'." if mended and pattern is not _LABEL_VALUE else ""
    return f"is not valid in Kubernetes: use {allowed}, and start and end with a letter or digit.{hint}"


def bad_dns_label(text: str) -> str | None:
    return _bad_name(text, _DNS_LABEL, 63, "lower-case letters, digits and '-'")


def bad_subdomain(text: str, longest: int = 253) -> str | None:
    return _bad_name(text, _SUBDOMAIN, longest, "lower-case letters, digits, '-' and '.'")


def bad_label_value(text: str) -> str | None:
    return _bad_name(text, _LABEL_VALUE, 63, "letters, digits, '-', '_' and '.'") if text else None


def bad_label_key(text: str) -> str | None:
    prefix, slash, name = text.rpartition("/")
    if not name or bad_label_value(name) or (slash and bad_subdomain(prefix)):
        return "is not a valid key: write name or example.com/name, with at most 63 letters, digits, '-', '_' and '.'."
    return None


def _at_most(longest: int, pattern: re.Pattern[str]) -> str:
    """Add a length limit to a pattern. It counts only the name, so the result can be part of a longer pattern."""
    return f"(?![-A-Za-z0-9_.]{{{longest + 1}}}){pattern.pattern}"


DNS_LABEL = Text(bad_dns_label, _at_most(63, _DNS_LABEL), "a name of at most 63 lower-case letters, digits and '-'")
OBJECT_NAME = Text(bad_subdomain, _at_most(253, _SUBDOMAIN), "a name of lower-case letters, digits, '-' and '.'")
# Jobs name queues and priority classes in a label, which is shorter than an object's name.
NAME_IN_LABEL = Text(
    lambda text: bad_subdomain(text, 63),
    _at_most(63, _SUBDOMAIN),
    "a name of at most 63 lower-case letters, digits, '-' and '.'",
)
LABEL_VALUE = Text(bad_label_value, _at_most(63, _LABEL_VALUE), "text of at most 63 letters, digits, '-', '_' and '.'")
LABEL_KEY = Text(
    bad_label_key, f"(?:{OBJECT_NAME.pattern}/)?{LABEL_VALUE.pattern}", "a key such as name or example.com/name"
)
LABELS = MapOf(LABEL_KEY, LABEL_VALUE, empty="")
# What `read_amount` may accept, depending on the resource.
QUANTITY_SHAPE = Shape(
    "a quantity such as 8, 500m or 16Gi",
    "raw",
    (r"(?:\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)|-(?=\.?0)0*\.?0*)(?:[eE][+-]?[0-9]+| *(?:[KMGTPE]i|[numkMGTPE]))?",),
    numbers=(Numbers(minimum=0),),
)


def read_amount(resource: str, value: Any) -> int:
    """Read a quantity of a resource into Kueue's unit, refusing what Kubernetes would misread."""
    text = re.sub(r"(?<=[0-9]) +(?=[A-Za-z]+$)", "", trimmed(str(value)))
    try:
        exact = quantity.parse(value if isinstance(value, bool) else text)
    except ValueError:
        if unit := re.fullmatch(r"([0-9.]+)([KMGTP])(i?B|i)?", text, re.IGNORECASE):
            number, prefix = unit[1], unit[2].upper()
            raise Invalid(
                f"{describe(text)} is not a Kubernetes quantity. Write {number}{prefix}i for powers of 1024, "
                f"or {number}{prefix.replace('K', 'k')} for powers of 1000."
            ) from None
        cause = f"{describe(value)} is not a quantity such as 8, 500m or 16Gi. {comma_hint(text)}"
        raise Invalid(cause.strip()) from None
    if exact < 0:
        raise Invalid(f"{describe(value)} is negative.")
    if exact * (1000 if resource == "cpu" else 1) >= 2**63:
        raise Invalid(f"{describe(value)} is more than Kubernetes can count.")
    if quantity.is_bytes(resource):
        if text.endswith("m") and exact < quantity.MI:
            raise Invalid(f"{describe(text)} means {float(exact):g} bytes: 'm' is a thousandth. Write {text[:-1]}Mi.")
        if 0 < exact < 4096:
            raise Invalid(f"{describe(value)} means {float(exact):g} bytes. Add a unit, as in {text}Gi.")
    elif resource == "cpu":
        if text[-1] in "MGTi":
            raise Invalid(f"{describe(text)} means {float(exact):,.0f} cores. For thousandths of a core write 'm'.")
    elif "/" in resource and exact.denominator != 1:
        raise Invalid(f"{describe(value)} is not a whole number, and {resource} comes only in whole units.")
    return quantity.amount(resource, text)


@dataclass
class Amount(Field):
    resource: str

    def convert(self, value: Any, path: str, problems: Problems) -> int:
        return read_amount(self.resource, value)

    def shape(self) -> Shape:
        return QUANTITY_SHAPE


class _AsGiven(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        return value


class Resources(Field):
    """A mapping of resource to quantity, read into amounts."""

    def convert(self, value: Any, path: str, problems: Problems) -> quantity.Amounts:
        result = MapOf(LABEL_KEY, _AsGiven()).convert(value, path, problems)
        for resource in list(result):
            if (amount := Amount(resource).read(result.pop(resource), child(path, resource), problems)) is not None:
                result[resource] = amount
        return result

    def shape(self) -> Shape:
        return mapping_shape("a mapping of resource to quantity", Entries(LABEL_KEY.shape(), QUANTITY_SHAPE))


_REQUIREMENT = Record(
    {
        "key": Option(LABEL_KEY, "The label.", required=True),
        "operator": Option(Choice(("In", "NotIn", "Exists", "DoesNotExist")), "How it is compared.", required=True),
        "values": Option(ListOf(LABEL_VALUE), "For In and NotIn."),
    }
)
_LABEL_SELECTOR = Record(
    {
        "matchLabels": Option(LABELS, "Labels that must all match."),
        "matchExpressions": Option(ListOf(_REQUIREMENT), "Requirements that must all hold."),
    }
)
_TERM = re.compile(
    r"!\s*(?P<absent>[^\s=!(),]+)"
    r"|(?P<key>[^\s=!(),]+)(?:\s*(?P<sign>==?|!=)\s*(?P<value>[^\s=!(),]*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?"
)


class Selector(Field):
    """Plain labels (a list of values means any of them), a LabelSelector, or kubectl's `a=b,!c`."""

    def convert(self, value: Any, path: str, problems: Problems) -> Obj | None:
        given = as_structure(value)
        errors = len(problems.errors)
        if isinstance(given, str):
            given = {"matchExpressions": [self._term(term) for term in re.split(r",(?![^(]*\))", given)]}
        given = as_mapping(given)
        if given.keys() & _LABEL_SELECTOR.options.keys():
            selector = _LABEL_SELECTOR.convert(given, path, problems)
        else:
            selector = {
                "matchExpressions": [
                    self._label(key, item, path, problems)
                    for key, item in given.items()
                    if not lacks_space(key, item, child(path, key), problems)
                    if not self._is_cut(given, key, child(path, key), problems)
                ]
            }
        if len(problems.errors) > errors:
            return None
        for requirement in selector.get("matchExpressions", []):
            if bool(requirement.get("values")) != (requirement["operator"] in ("In", "NotIn")):
                raise Invalid(f"{requirement['key']}: In and NotIn need values, and Exists and DoesNotExist take none.")
        return selector if any(selector.values()) else None

    def shape(self) -> Shape:
        key, value = LABEL_KEY.shape(), LABEL_VALUE.shape()
        plain_key = replace(key, texts=(f"(?!(?:{'|'.join(_LABEL_SELECTOR.options)})$){LABEL_KEY.pattern}",))
        any_of = replace(value, summary=f"{value.summary}, or a list of those", items=ListOf(LABEL_VALUE).shape().items)
        labels = mapping_shape("labels, a LabelSelector", Entries(plain_key, any_of), *_LABEL_SELECTOR.shape().mappings)
        test = rf"\s*(?:==?|!=)\s*(?:{LABEL_VALUE.pattern})?|\s+(?:in|notin)\s*\([^()]*\)"
        terms = rf"(?:(?:!\s*)?{LABEL_KEY.pattern}(?:{test})?\s*(?:,\s*(?=\S)|$))+"
        return labels | Shape("text such as a=b,!c", "str", (terms,))

    @staticmethod
    def _is_cut(labels: Obj, key: Any, path: str, problems: Problems) -> bool:
        if found := "/" not in str(key) and bool(cut_at_comma(labels, key)):
            problems.error(path, "has no value. For several values, write a list: [a, b]. For an empty one, write ''.")
        return found

    @staticmethod
    def _label(key: Any, value: Any, path: str, problems: Problems) -> Obj:
        here = child(path, key)
        if isinstance(value, list):
            values = ListOf(LABEL_VALUE).read(value, here, problems)
        else:
            values = ["" if is_empty(value) else LABEL_VALUE.read(value, here, problems)]
        return {"key": LABEL_KEY.read(key, here, problems), "operator": "In", "values": values}

    @staticmethod
    def _term(text: str) -> Obj:
        term = _TERM.fullmatch(trimmed(text))
        if not term:
            raise Invalid(f"{describe(text)} is not a selector such as key=value, key!=value, key or !key.")
        if term["absent"]:
            return {"key": term["absent"], "operator": "DoesNotExist"}
        if not term["sign"] and not term["set"]:
            return {"key": term["key"], "operator": "Exists"}
        operator = "NotIn" if term["sign"] == "!=" or term["set"] == "notin" else "In"
        return {"key": term["key"], "operator": operator, "values": (term["value"] or term["values"] or "").split(",")}


def taint(key: str, value: str = "", effect: str = "NoSchedule") -> Obj:
    return {"key": key, "value": value, "effect": effect} if value else {"key": key, "effect": effect}


class _TaintEffect(Choice):
    def convert(self, value: Any, path: str, problems: Problems) -> str:
        if str(value).lower() == "noexecute":
            raise Invalid("NoExecute would evict the pods that are running. Use NoSchedule.")
        return super().convert(value, path, problems)


TAINT = Record(
    {
        "key": Option(LABEL_KEY, "The taint's key.", required=True),
        "value": Option(LABEL_VALUE, "Its value."),
        "effect": Option(_TaintEffect(("NoSchedule", "PreferNoSchedule")), "Its effect. NoSchedule by default."),
    },
    taint,
    shorthand="key",
)


# The pattern of `name` or `namespace/name`.
NAME_IN_NAMESPACE = f"(?:{DNS_LABEL.pattern}/)?{OBJECT_NAME.pattern}"
