"""The variables of autoscaled pools and of Karpenter's node overlays."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from ..._inventory.autoscale_settings import Autoscale, InstanceType
from ..._inventory.durations import GoDuration
from ..._inventory.fields import (
    Choice,
    Field,
    Invalid,
    ListOf,
    MapOf,
    Number,
    Option,
    Record,
    Text,
    as_structure,
    describe,
    trimmed,
)
from ..._inventory.kubernetes_fields import LABEL_KEY, LABEL_VALUE, OBJECT_NAME, Resources, bad_label_value, taint
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._inventory.shape import Entries, Numbers, Shape
from ..._kube.limits import MAX_NODES, MAX_OVERLAYS
from ..._kube.objects import Obj
from ..._kube.quantity import Amounts
from ..._model.node_labels import CAPACITY_TYPE
from .exostellar_variables import EXOSTELLAR, camel_case
from .requirements import BOUNDS, CAPACITY_TYPES, OPERATORS

_DECIMAL = r"(?:[0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_NODES = r"(100|[0-9]{1,2})%|[0-9]{1,9}"
_SCHEDULE = r"@(annually|yearly|monthly|weekly|daily|midnight|hourly)|[-\w*?,/]+( +[-\w*?,/]+){4}"
# Karpenter's own limit of 100, less those that the collection adds.
_MOST_REQUIREMENTS = 98


EVERY_POOL = "all"


@dataclass(frozen=True)
class NodeOverlay:
    name: str
    pools: list[str]
    path: str = ""
    requirements: list[Obj] = field(default_factory=list)
    weight: int | None = None
    price: Decimal | None = None
    price_adjustment: str | None = None
    capacity: Amounts = field(default_factory=dict)

    @property
    def reaches_every_pool(self) -> bool:
        return self.pools == [EVERY_POOL]


@dataclass(frozen=True)
class AutoscalingSettings:
    node_overlays: list[NodeOverlay] = field(default_factory=list)


def node_overlays(settings: Settings) -> list[NodeOverlay]:
    return settings.of(AutoscalingSettings).node_overlays


class TextOrWhole(Text):
    """For values such as a number of cores, which YAML reads as a number without changing it."""

    def convert(self, value: Any, path: str, problems: Problems) -> str:
        whole = isinstance(value, int) and not isinstance(value, bool)
        return super().convert(str(value) if whole else value, path, problems)

    def shape(self) -> Shape:
        return replace(super().shape(), numbers=(Numbers(minimum=0, whole=True),))


def _as_text(value: Any) -> str:
    """Return a value as text. A float gets the fewest digits that reproduce it, which are those that were typed."""
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else trimmed(str(value))


def plain_decimal(number: Decimal) -> str:
    return format(number.normalize(), "f")


class Price(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> Decimal:
        if not re.fullmatch(_DECIMAL, text := _as_text(value)):
            hint = " For a change, use price_adjustment." if re.match(r"[+-]|.*%$", text) else ""
            raise Invalid(f"{describe(value)} is not a price such as 4 or 1.25.{hint}")
        return Decimal(text)

    def shape(self) -> Shape:
        return Shape("a price such as 4 or 1.25", "float", (_DECIMAL,), numbers=(Numbers(minimum=0),))


class PriceAdjustment(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> str:
        match = re.fullmatch(rf"([+-]?) ?({_DECIMAL}) ?(%?)", _as_text(value))
        if not match:
            raise Invalid(f'{describe(value)} is not an adjustment such as "+1.2", "-0.5" or "-10%".')
        sign, size, percent = match[1], plain_decimal(Decimal(match[2])), match[3]
        if not sign:
            raise Invalid(
                f'{describe(value)} has no sign. Write "+{size}{percent}" or "-{size}{percent}", in quotes: '
                "YAML drops an unquoted plus."
            )
        if sign == "-" and percent and Decimal(size) > 100:
            raise Invalid(f"{describe(value)} takes off more than the whole price. The most is -100%.")
        return f"{sign}{size}{percent}"

    def shape(self) -> Shape:
        summary = 'an adjustment with its sign, such as "+1.2", "-0.5" or "-10%"'
        return Shape(summary, "str", (f"[+-] ?{_DECIMAL} ?%?",), numbers=(Numbers(maximum=0),))


class Prices(Field):
    """One price for every capacity type, or a mapping."""

    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Decimal]:
        if isinstance(as_structure(value), dict):
            return MapOf(Choice(CAPACITY_TYPES), Price()).convert(value, path, problems)
        return dict.fromkeys(("on-demand", "spot"), Price().convert(value, path, problems))

    def shape(self) -> Shape:
        by_type = MapOf(Choice(CAPACITY_TYPES), Price()).shape()
        return Price().shape() | replace(by_type, summary="a mapping of capacity type to price")


_LABEL_VALUE = TextOrWhole(bad_label_value, LABEL_VALUE.pattern, LABEL_VALUE.summary)
_VALUES = ListOf(_LABEL_VALUE, words=True)


class Requirements(Field):
    """A list of node requirements, or a mapping of label to the values that it may have."""

    def __init__(self, min_values: bool) -> None:
        options = {
            "key": Option(LABEL_KEY, "The label.", required=True),
            "operator": Option(Choice(OPERATORS), "How it is compared. In by default."),
            "values": Option(_VALUES, "Its values, or one bound."),
        }
        if min_values:
            options["min_values"] = Option(Number(1, 50), "The fewest values that a launch must keep open.")
        self.listed = ListOf(Record(options, camel_case), most=_MOST_REQUIREMENTS)
        self.mapped = MapOf(LABEL_KEY, _VALUES, empty=[])

    def convert(self, value: Any, path: str, problems: Problems) -> list[Obj]:
        given, errors = as_structure(value), len(problems.errors)
        if isinstance(given, dict) and "key" not in given:
            items = [{"key": key, "values": v} for key, v in self.mapped.convert(given, path, problems).items()]
        else:
            items = self.listed.convert(given, path, problems)
        if len(problems.errors) > errors:
            return []
        requirements = [{"key": item["key"], "operator": "In", **item} for item in items]
        for requirement in requirements:
            if cause := _bad_requirement(requirement):
                problems.error(path, f"{requirement['key']}: {cause}")
        return requirements if len(problems.errors) == errors else []

    def shape(self) -> Shape:
        listed = self.listed.shape()
        label = replace(LABEL_KEY.shape(), texts=(f"(?!key$){LABEL_KEY.pattern}",))
        summary = "a list of requirements, or a mapping of label to values"
        return replace(listed, summary=summary, mappings=(Entries(label, _VALUES.shape()), *listed.mappings))


def bad_karpenter_label(key: str) -> str | None:
    domain = key.rpartition("/")[0]
    if key == "kubernetes.io/hostname" or (domain.endswith("karpenter.sh") and key != CAPACITY_TYPE):
        return "Karpenter sets this label itself."
    return "the prefix gpufleet/ is reserved." if domain == "gpufleet" else None


def _bad_requirement(requirement: Obj) -> str | None:
    key, operator, values = requirement["key"], requirement["operator"], requirement.get("values") or []
    if operator in BOUNDS and not (len(values) == 1 and re.fullmatch(r"[0-9]{1,18}", values[0])):
        return f"{operator} takes one whole number."
    if bool(values) != (operator not in ("Exists", "DoesNotExist")):
        return "In and NotIn need values, and Exists and DoesNotExist take none."
    if operator == "In" and requirement.get("minValues", 0) > len(set(values)):
        return "min_values is more than the number of values."
    if key == CAPACITY_TYPE and set(values) - set(CAPACITY_TYPES):
        return f"the capacity types are {', '.join(CAPACITY_TYPES)}."
    return bad_karpenter_label(key)


def _bad_budget(text: str) -> str | None:
    return None if re.fullmatch(_NODES, text) else "is not a number of nodes or a percentage."


def _bad_schedule(text: str) -> str | None:
    return None if re.fullmatch(_SCHEDULE, text) else "is not a cron schedule."


_DURATION_OR_NEVER = GoDuration(may_be_never=True)
_BUDGET = Record(
    {
        "nodes": Option(
            TextOrWhole(_bad_budget, _NODES, "a number or a percentage"),
            "Most nodes that are disrupted at once.",
            required=True,
        ),
        "reasons": Option(ListOf(Choice(("Underutilized", "Empty", "Drifted")), words=True), "By default all."),
        "schedule": Option(
            Text(_bad_schedule, _SCHEDULE, "a cron schedule"), "When it starts to hold, in cron's form and in UTC."
        ),
        "duration": Option(GoDuration(units="hm"), "How long it then holds."),
    },
    shorthand="nodes",
)
_DISRUPTION = Record(
    {
        "consolidation_policy": Option(
            Choice(("WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced")),
            "Which nodes may be removed. WhenEmpty by default: the others evict running jobs.",
        ),
        "consolidate_after": Option(_DURATION_OR_NEVER, "How long a node is kept first. 5m by default."),
        "budgets": Option(ListOf(_BUDGET, most=50), "Limits on disruption. Karpenter only."),
    },
    camel_case,
)
_NODE_CLASS = Record(
    {
        "name": Option(OBJECT_NAME, "Its name.", required=True),
        "group": Option(OBJECT_NAME, "Its API group, where the cluster does not make that clear."),
        "kind": Option(Text(), "Its kind, where the cluster does not make that clear."),
    },
    shorthand="name",
)
_STARTUP_TAINT = Record(
    {
        "key": Option(LABEL_KEY, "The taint's key.", required=True),
        "value": Option(LABEL_VALUE, "Its value."),
        "effect": Option(Choice(("NoSchedule", "PreferNoSchedule", "NoExecute")), "NoSchedule by default."),
    },
    taint,
    shorthand="key",
)
_INSTANCE_TYPE = Record(
    {
        "name": Option(LABEL_VALUE, "The provider's name for it.", required=True),
        "prices": Option(Prices(), "Its base price, or one for each capacity type. Only the plan shows it."),
        "labels": Option(MapOf(LABEL_KEY, _LABEL_VALUE), "The provider's labels that overlays name."),
        "zones": Option(ListOf(LABEL_VALUE, words=True), "Every zone that offers it, where overlays name zones."),
    },
    InstanceType,
    shorthand="name",
)

_AUTOSCALE = Record(
    {
        "provider": Option(Choice(("karpenter", "exostellar", "external")), "Who launches nodes.", required=True),
        "max_nodes": Option(Number(0, MAX_NODES), "The most nodes. Quota comes from this.", required=True),
        "node": Option(Resources(), "The resources of one node.", required=True),
        "node_class": Option(_NODE_CLASS, "An existing node class of Karpenter's provider."),
        "instance_types": Option(ListOf(_INSTANCE_TYPE, words=True, most=1000), "The only types that it launches."),
        "requirements": Option(Requirements(min_values=True), "What else a new node must be like."),
        "startup_taints": Option(ListOf(_STARTUP_TAINT), "Taints that something removes once a node is up."),
        "annotations": Option(MapOf(LABEL_KEY, Text(), empty=""), "Annotations for new nodes."),
        "expire_after": Option(
            _DURATION_OR_NEVER, "The age at which a node is drained. Never by default, but 480h in EKS Auto Mode."
        ),
        "termination_grace_period": Option(GoDuration(), "How long a drain may take before pods are killed."),
        "disruption": Option(_DISRUPTION, "When nodes are removed."),
        "weight": Option(Number(1, 100), "Karpenter tries heavier pools first."),
        "exostellar": Option(EXOSTELLAR, "The ExoNodeClass and the optimizers."),
    },
    Autoscale,
    with_path=True,
)

_NODE_OVERLAYS = ListOf(
    Record(
        {
            "name": Option(OBJECT_NAME, "Name of the NodeOverlay.", required=True),
            "pools": Option(ListOf(OBJECT_NAME, words=True), "The pools that it reaches, or `all`.", required=True),
            "requirements": Option(Requirements(min_values=False), "The machines of those pools that it reaches."),
            "weight": Option(Number(1, 10_000), "Where overlays overlap, the heaviest wins."),
            "price": Option(Price(), "The price that Karpenter reckons with."),
            "price_adjustment": Option(PriceAdjustment(), 'A change to the price, with its sign: "+1.2" or "-10%".'),
            "capacity": Option(Resources(), "Extended resources of each node. They count toward quota."),
        },
        NodeOverlay,
        with_path=True,
    ),
    most=MAX_OVERLAYS,
)


AUTOSCALING_VARIABLES = {"node_overlays": Option(_NODE_OVERLAYS, "Prices and capacity that Karpenter reckons with.")}
AUTOSCALING_POOL_OPTIONS = {
    "autoscale": Option(_AUTOSCALE, "Its nodes come and go, and its quota follows from their declared maximum.")
}
