"""A policy and a binding whose only job is to show that the API server has loaded everything written before them.

The server watches policies and bindings separately, so both carry the revision.
"""

from __future__ import annotations

from ..._engine.policy import BINDING, EVERYTHING, Check, Policy, rule
from ..._kube.names import MUTATES_ANNOTATION, PROBE_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, digest, new_object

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


def sentinel(revision: str, mutates: bool = False) -> list[Obj]:
    annotations = {MUTATES_ANNOTATION: "true"} if mutates else {}
    policy = Policy(
        SENTINEL, [rule("", ["namespaces"], "CREATE")], [Check("false", answer(revision))], annotations=annotations
    )
    selected = {**EVERYTHING, "objectSelector": {"matchLabels": {PROBE_LABEL: revision}}}
    binding = {"policyName": SENTINEL, "validationActions": ["Deny"], "matchResources": selected}
    return [policy.object(), new_object(BINDING, SENTINEL, spec=binding)]


def probe(revision: str) -> Obj:
    metadata = {"generateName": f"{SENTINEL}-", "labels": {PROBE_LABEL: revision}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def answer(revision: str) -> str:
    return f"Revision {revision} of the policies is in force."
