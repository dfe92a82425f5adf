"""Recognises a Deployment's new pod that waits for the quota which its old pods hold."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from ..._inventory.wording import count
from ..._kube.kubectl import patch_spec
from ..._kube.objects import Ref
from ..._model.job_kinds import STRATEGY_WITHIN_QUOTA
from ..report.live import Live
from ..report.records import Pod
from .finding import Finding


class Rollouts:
    def __init__(self, live: Live) -> None:
        self._live = live

    @cached_property
    def _running(self) -> dict[Ref, list[Pod]]:
        running = defaultdict(list)
        for pod in self._live.pods:
            if pod.node and (deployment := _deployment(pod)):
                running[deployment].append(pod)
        return running

    def stalled(self, pods: list[Pod], finding: Finding) -> Finding:
        if (
            finding.cause not in ("quota", "topology", "overtaken")
            or not pods
            or not (deployment := _deployment(pods[0]))
        ):
            return finding
        new = pods[0]
        if not (
            old := [p for p in self._running[deployment] if p.owners[0] != new.owners[0] and p.created <= new.created]
        ):
            return finding
        return Finding(
            "rollout",
            f"It is a new pod of {deployment}, which still runs {count(len(old), 'old pod')}. Its queue has no room "
            "for both, and by default a small Deployment stops no old pod until a new one runs.",
            "Let the Deployment stop one pod before it starts the next.",
            finding.details,
            commands=[patch_spec({"strategy": STRATEGY_WITHIN_QUOTA}, deployment)],
        )


def _deployment(pod: Pod) -> Ref | None:
    return next((owner for owner in pod.owners if owner.kind == "Deployment"), None)
