"""DeviceTaintRules, by which an administrator taints the devices of a DRA driver."""

from __future__ import annotations

from collections.abc import Sequence

from .objects import Obj


def with_rule_taints(resource_slice: Obj, rules: Sequence[Obj]) -> Obj:
    """Return a slice whose devices also have the taints of the DeviceTaintRules that select them."""
    spec = resource_slice["spec"]

    def tainted(device: Obj) -> Obj:
        facts = {"driver": spec["driver"], "pool": spec["pool"]["name"], "device": device["name"]}
        selectors = ((rule["spec"].get("deviceSelector"), rule["spec"]["taint"]) for rule in rules)
        # A rule without a selector selects nothing, and an empty selector everything.
        taints = [taint for selector, taint in selectors if selector is not None and selector.items() <= facts.items()]
        return {**device, "taints": [*(device.get("taints") or ()), *taints]}

    return {**resource_slice, "spec": {**spec, "devices": list(map(tainted, spec.get("devices") or ()))}}
