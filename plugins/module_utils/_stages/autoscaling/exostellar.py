"""An ExoNodeClass and an ExoNodePool for a pool. Their plurals, versions and scope are the cluster's."""

from __future__ import annotations

from ..._engine.context import Context
from ..._inventory.autoscale_settings import Autoscale, Exostellar
from ..._inventory.settings import PoolSettings
from ..._kube.objects import Obj
from ..._model.taints import pool_taints
from .kinds import EXOSTELLAR_KINDS
from .requirements import one_of
from .template import disruption, launch_requirements, template_labels, without_empty


def exostellar_objects(context: Context, pool: PoolSettings, autoscale: Autoscale, given: Exostellar) -> list[Obj]:
    # Exostellar documents no labels for a template. In Karpenter, a requirement with one value becomes a label.
    labels = [one_of(key, [value]) for key, value in template_labels(pool).items()]
    machine = {
        "nodeClassRef": {"kind": "ExoNodeClass", "name": pool.name},
        "requirements": [*labels, *launch_requirements(autoscale)],
        "taints": pool_taints(pool),
        "startupTaints": autoscale.startup_taints,
        "resources": given.resources,
        "exostellar": {
            "workloadOptimizer": {"enabled": given.workload_optimizer},
            "infrastructureOptimizer": {"enabled": given.infrastructure_optimizer},
        },
    }
    specs = {
        "ExoNodeClass": given.node_class,
        "ExoNodePool": {"template": {"spec": without_empty(machine)}, "disruption": disruption(autoscale)},
    }
    objects = []
    for name, spec in specs.items():
        if not (kind := context.cluster.other_kinds.get(name)):
            group = EXOSTELLAR_KINDS[name].partition("/")[0]
            cause = f"the cluster has no CRD for {name} in {group}. Install Exostellar Karpenter 2 with its Helm chart."
            context.problems.error(f"{autoscale.path}.provider", cause)
        elif kind.namespaced and not given.namespace:
            context.problems.error(f"{autoscale.path}.exostellar.namespace", f"is required, as {name} is namespaced.")
        else:
            metadata = {"name": pool.name, **({"namespace": given.namespace} if kind.namespaced else {})}
            objects.append({"apiVersion": kind.api_version, "kind": name, "metadata": metadata, "spec": spec})
    return objects
