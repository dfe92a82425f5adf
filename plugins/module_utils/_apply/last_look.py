"""Repeats the guards of KAI and Karpenter just before the writes that they protect."""

from __future__ import annotations

from typing import Any

from .._api.client import Client
from .._compare.kai_stage import busy_queue
from .._compare.node_replacement import Threat
from .._core.kinds import KNOWN_KINDS
from .._core.problems import Failure
from .._snapshot.neighbours import read_kai_work


def require_idle_kai_queues(client: Client, fates: dict[str, str]) -> None:
    for queue, jobs in read_kai_work(client, fates).items():
        raise Failure(f"Work arrived during the run. Queue {queue} {busy_queue(jobs, fates[queue])}")


def require_spared_nodes(client: Client, threats: list[dict[str, Any]]) -> None:
    claims = client.list_objects(KNOWN_KINDS["NodeClaim"])
    for threat in (Threat(**fields) for fields in threats):
        if nodes := threat.to_claims(claims):
            raise Failure(f"A node was launched during the run. Pool {threat.pool}: {threat.refusal(nodes)}")
