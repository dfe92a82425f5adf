"""Repeats the guards of KAI and Karpenter just before the writes that they protect.

`known` are the victims that an approved plan names, and None without a consent.
"""

from __future__ import annotations

from typing import Any

from ..._engine.review import unapproved
from ..._inventory.problems import Failure
from ..._kube.client import Client
from ..._kube.kinds import KNOWN_KINDS
from ..autoscaling.node_replacement import Threat
from ..autoscaling.read import read_kai_work
from .guards import busy_queue


def require_idle_kai_queues(client: Client, fates: dict[str, str], known: list[str] | None) -> None:
    for queue, held in read_kai_work(client, fates).items():
        if jobs := [job for job in held if job not in (known or ())]:
            cause = f"Queue {queue} {busy_queue(jobs, fates[queue])}" if known is None else unapproved(jobs)
            raise Failure(f"Work arrived during the run. {cause}")


def require_spared_nodes(client: Client, threats: list[dict[str, Any]], known: list[str] | None) -> None:
    claims = client.list_objects(KNOWN_KINDS["NodeClaim"])
    for threat in (Threat(**fields) for fields in threats):
        if nodes := [node for node in threat.to_claims(claims) if node not in (known or ())]:
            cause = f"Pool {threat.pool}: {threat.refusal(nodes)}" if known is None else unapproved(nodes)
            raise Failure(f"A node was launched during the run. {cause}")
