"""A policy and a binding whose only job is to show that the API server has loaded everything written before them.

The server watches policies and bindings separately, so both carry the revision.
"""

from __future__ import annotations

from ..._kube.names import PROBE_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, digest, new_object
from ..._policy.cel import literal
from ..._policy.mutating import MutatingKinds, MutatingPolicy, add
from ..._policy.validating import BINDING, EVERYTHING, Check, Policy, rule

SENTINEL = "gpufleet-probe"


def current_revision(objects: list[Obj], live: Objects) -> str:
    """Return a digest of the policies and a count of the writes.

    A repair brings back a digest that was loaded before.
    """
    content, found = digest(objects), revision_of(live.get(Ref(BINDING, "", SENTINEL)))
    number = found.rpartition("-")[2]
    return f"{content}-{number if number.isdecimal() else 0}"


def next_revision(revision: str) -> str:
    content, _, number = revision.rpartition("-")
    return f"{content}-{int(number) + 1}"


def revision_of(binding: Obj | None) -> str:
    return dig(binding, "spec", "matchResources", "objectSelector", "matchLabels", PROBE_LABEL) or ""


def sentinel(revision: str, mutating: MutatingKinds | None = None) -> list[Obj]:
    """With `mutating`, the answer comes only once a mutating policy has marked the probe with the same revision."""
    rules, selector = [rule("", ["namespaces"], "CREATE")], {"matchLabels": {PROBE_LABEL: revision}}
    mark = literal({PROBE_LABEL: revision})
    holds = f"object.metadata.?annotations[?'{PROBE_LABEL}'].orValue('') != '{revision}'" if mutating else "false"
    selected = {**EVERYTHING, "objectSelector": selector}
    binding = {"policyName": SENTINEL, "validationActions": ["Deny"], "matchResources": selected}
    objects = [
        Policy(SENTINEL, rules, [Check(holds, answer(revision))]).object(),
        new_object(BINDING, SENTINEL, spec=binding),
    ]
    if mutating:
        marker = MutatingPolicy(SENTINEL, rules, [f"[{add(literal('/metadata/annotations'), mark)}]"])
        objects += [marker.object(mutating), marker.binding(mutating, objectSelector=selector)]
    return objects


def probe(revision: str) -> Obj:
    metadata = {"generateName": f"{SENTINEL}-", "labels": {PROBE_LABEL: revision}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def answer(revision: str) -> str:
    return f"Revision {revision} of the policies is in force."
