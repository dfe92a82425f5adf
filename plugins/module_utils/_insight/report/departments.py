"""The departments, as a cluster's cohorts and KAI's queues record them."""

from __future__ import annotations

from collections import Counter

from ..._kube.names import DEPARTMENT_LABEL, TEAM_LABEL
from ..._kube.objects import Ref, dig, labels_of
from ..._model.quota_tree import Key, QuotaNode, QuotaTree
from ..._stages.kai.api import queue_amount
from .live import Live
from .stock import Stock


class Departments:
    def __init__(self, live: Live, tree: QuotaTree, pools: dict[str, Stock]) -> None:
        # What each department has passed on to nobody below it.
        self.remainders: dict[str, Counter[Key]] = {}
        # The department directly above each department, and above each line of a team.
        self.parents: dict[str, str | None] = {}
        self.of_team: dict[str, str | None] = {}
        objects = live.cluster.objects
        names = {Ref.of(obj).name for obj in objects.of("Cohort") if DEPARTMENT_LABEL in labels_of(obj)}

        def above(node: QuotaNode) -> str | None:
            return next((name for name in tree.lineage(node.parent) if name in names), None)

        for name in names:
            self.remainders[name], self.parents[name] = Counter(tree.cohorts[name].nominal), above(tree.cohorts[name])
        self.of_team |= {name: above(node) for name, node in tree.queues.items()}
        self._add_kai(live, pools)
        self._tree = QuotaTree(QuotaNode(name, parent) for name, parent in self.parents.items())

    def lineage(self, department: str | None) -> list[str]:
        return self._tree.lineage(department)

    def _add_kai(self, live: Live, pools: dict[str, Stock]) -> None:
        queues = live.cluster.objects.of("Queue")
        names = {Ref.of(q).name: labels_of(q)[DEPARTMENT_LABEL] for q in queues if DEPARTMENT_LABEL in labels_of(q)}
        for queue in queues if names else ():
            own, parent = names.get(Ref.of(queue).name), names.get(dig(queue, "spec", "parentQueue"))
            pool = live.kai.pool_of(queue)
            advertised = pools[pool].figures["installed"] if pool in pools else ()
            quota = {(pool, resource): queue_amount(queue, resource, "quota") or 0 for resource in advertised}
            if own:
                self.parents[own] = parent
                self.remainders.setdefault(own, Counter()).update(quota)
            elif parent:
                self.of_team[labels_of(queue).get(TEAM_LABEL, Ref.of(queue).name)] = parent
            # A KAI queue's quota includes its children's.
            if parent:
                self.remainders.setdefault(parent, Counter()).subtract(quota)
