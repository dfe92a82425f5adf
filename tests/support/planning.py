"""Planning without a cluster."""

import re

from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.context import Context
from ansible_collections.gpufleet.kueue.plugins.module_utils._guards.consent import decide
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import QUEUEING_KINDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import KueueApi
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.overview import overview
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.planning import make_plan
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.summary import summary_lines
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.read import AutoscalingFacts
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.read import InstallFacts
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.kai.read import KaiFacts
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGES, read_settings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.resolve import resolve

# Without schemas: what depends on Kueue's real CRDs is tested against them.
API = KueueApi(QUEUEING_KINDS, {name: {} for name in QUEUEING_KINDS})


def plan_of(variables, cluster, stages, problems, release=None):
    """Resolve and plan. A risk without consent is among the errors, as in a run."""
    facts = {"install": InstallFacts(release), "kai": KaiFacts("kai-scheduler"), "autoscaling": AutoscalingFacts()}
    target = resolve(read_settings(variables, problems), cluster, facts, STAGES, stages, problems)
    plan = make_plan(
        Context(cluster, target, stages, problems), facts, [each for each in STAGES if each.name in stages]
    )
    decide(plan.risks, target.settings.allow, problems)
    return plan


class Planned:
    def __init__(self, variables, nodes, live=(), daemon_sets=(), stages=("node_pools", "queues"), slices=()):
        problems = Problems()
        cluster = Cluster(
            nodes=[Node.from_object(node) for node in nodes],
            objects=Objects(live),
            daemon_sets=list(daemon_sets),
            resource_slices=list(slices),
            api=API,
        )
        self.plan = plan_of(variables, cluster, stages, problems)
        self.objects = Objects(obj for desired in self.plan.desired.values() for obj in desired.objects)
        self.errors, self.warnings = "\n".join(map(str, problems.errors)), "\n".join(problems.warnings)

    @property
    def errors_of_arithmetic(self):
        """Random inventories leave some queue or department empty. The plan is whole all the same."""
        return [
            line for line in self.errors.splitlines() if not re.search("admit no job|has no team|gets no GPU", line)
        ]

    def summary(self):
        return summary_lines(self.plan, overview(self.plan, {}))

    def spec(self, kind, name, namespace=""):
        return self.objects.get(Ref(kind, namespace, name))["spec"]

    def quotas(self, team, pool, field="nominalQuota"):
        kind = "Cohort" if team is None else "ClusterQueue"
        groups = self.spec(kind, team or "gpufleet").get("resourceGroups", [])
        flavors = [flavor for group in groups for flavor in group["flavors"] if flavor["name"] == pool]
        return {q["name"]: q[field] for flavor in flavors for q in flavor["resources"] if field in q}

    def marks(self, node):
        return next(marks for marks in self.plan.desired["node_pools"].patches if marks.ref.name == node)
