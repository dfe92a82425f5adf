"""The kubectl commands that advice offers, quoted for a shell."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence

from ..._kube.kinds import KUEUE_GROUP, KUEUE_KINDS
from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import Obj, Ref


def kubectl(namespace: str, *words: str) -> str:
    return shlex.join(["kubectl", *(["-n", namespace] if namespace else []), *words])


def patch_spec(ref: Ref, spec: Obj) -> str:
    patch = json.dumps({"spec": spec}, separators=(",", ":"))
    return kubectl(ref.namespace, "patch", _target(ref), "--type=merge", "-p", patch)


def move(owners: Sequence[Ref], queue: str) -> str:
    """Return the command that puts a waiting job into a queue. The pods of a group move together."""
    job = owners[0]
    if job.kind == "Workload":
        return patch_spec(job, {"queueName": queue})
    targets = [_target(ref) for ref in owners if ref.kind == job.kind]
    return kubectl(job.namespace, "label", *targets, f"{QUEUE_LABEL}={queue}", "--overwrite")


def _target(ref: Ref) -> str:
    # Other products have kinds with the names of Kueue's. An owner's kind is free text, and must not become an option.
    group = f".{KUEUE_GROUP}" if ref.kind in KUEUE_KINDS else ""
    return f"{ref.kind.lower().lstrip('-')}{group}/{ref.name}"
