"""Planning without a cluster."""

from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.reading import read_settings
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import Kind
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import QUEUEING_KINDS, KueueApi
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.snapshot import Snapshot
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.planning import make_plan

# Without schemas: what depends on Kueue's real CRDs is tested against them.
API = KueueApi(
    {
        name: Kind(name, "kueue.x-k8s.io/v1beta2", plural, name == "LocalQueue")
        for name, plural in QUEUEING_KINDS.items()
    },
    {name: {} for name in QUEUEING_KINDS},
)


class Planned:
    def __init__(self, variables, nodes, live=(), daemon_sets=(), stages=("node_pools", "queues")):
        problems = Problems()
        snapshot = Snapshot(
            nodes=[Node.from_object(node) for node in nodes],
            objects=Objects(live),
            daemon_sets=list(daemon_sets),
            api=API,
        )
        self.plan = make_plan(read_settings(variables, problems), snapshot, None, stages, problems)
        self.objects = Objects(obj for desired in self.plan.desired.values() for obj in desired.objects)
        self.errors, self.warnings = "\n".join(problems.errors), "\n".join(problems.warnings)

    def spec(self, kind, name, namespace=""):
        return self.objects.get(Ref(kind, namespace, name))["spec"]

    def quotas(self, team, pool, field="nominalQuota"):
        kind = "Cohort" if team is None else "ClusterQueue"
        groups = self.spec(kind, team or "gpufleet").get("resourceGroups", [])
        flavors = [flavor for group in groups for flavor in group["flavors"] if flavor["name"] == pool]
        return {q["name"]: q[field] for flavor in flavors for q in flavor["resources"] if field in q}

    def marks(self, node):
        return next(marks for marks in self.plan.desired["node_pools"].marks if marks.ref.name == node)
