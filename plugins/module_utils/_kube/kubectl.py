"""The kubectl commands that advice offers, quoted for a shell."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from .kinds import KUEUE_GROUP, KUEUE_KINDS
from .names import QUEUE_LABEL
from .objects import Obj, Ref, compact_json


def kubectl(namespace: str, *words: str) -> str:
    return shlex.join(["kubectl", *(["-n", namespace] if namespace else []), *words])


def patch_spec(spec: Obj, *refs: Ref) -> str:
    return kubectl(refs[0].namespace, "patch", *map(_target, refs), "--type=merge", "-p", compact_json({"spec": spec}))


def move(jobs: Sequence[Ref], queue: str, evicted: Sequence[Ref] = ()) -> str:
    """Return the command that puts waiting jobs of one namespace into a queue.

    `evicted` are those of their Workloads that have been evicted. Kueue does not pass a new label on to these.
    """
    labelled = [_target(job) for job in jobs if job.kind != "Workload"]
    patched = sorted({*evicted, *(job for job in jobs if job.kind == "Workload")})
    commands = (
        [kubectl(jobs[0].namespace, "label", *labelled, f"{QUEUE_LABEL}={queue}", "--overwrite")] if labelled else []
    )
    if patched:
        commands.append(patch_spec({"queueName": queue}, *patched))
    return " && ".join(commands)


def _target(ref: Ref) -> str:
    # Other products have kinds with the names of Kueue's. An owner's kind is free text, and must not become an option.
    group = f".{KUEUE_GROUP}" if ref.kind in KUEUE_KINDS else ""
    return f"{ref.kind.lower().lstrip('-')}{group}/{ref.name}"
