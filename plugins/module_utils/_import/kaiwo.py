"""Kaiwo's two configuration objects, as Kueue's objects and as variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._inventory.crd_schema import conform
from .._inventory.wording import join_truncated
from .._kube.kueue_api import canonical
from .._kube.objects import Obj, Ref, compact_json, dig, new_object
from .._kube.selectors import tolerates
from .._policy.mutating import how_to_enable
from .findings import Findings
from .shapes import ANYTHING, TAINTS, TEXT, TOLERATIONS, list_of, record

KAIWO_KINDS = {"KaiwoQueueConfig": "kaiwo.silogen.ai", "KaiwoConfig": "config.kaiwo.silogen.ai"}


def _closed_record(*required: str, **fields: Obj) -> Obj:
    return {**record(*required, **fields), "additionalProperties": None}


_NAMED = {"name": TEXT, "metadata": record(name=TEXT), "apiVersion": TEXT, "kind": TEXT}
_QUEUE_CONFIG = _closed_record(
    resourceFlavors=list_of(
        _closed_record(
            "name", name=TEXT, nodeLabels=record(), taints=TAINTS, tolerations=TOLERATIONS, topologyName=TEXT
        )
    ),
    clusterQueues=list_of(_closed_record("name", name=TEXT, namespaces=list_of(TEXT), spec=record())),
    topologies=list_of(_closed_record("spec", spec=record(), **_NAMED)),
    workloadPriorityClasses=list_of(_closed_record("value", value=ANYTHING, description=TEXT, **_NAMED)),
)

# Why a setting of KaiwoConfig has no variable, by its path or else its section.
_NO_VARIABLE = {
    "storage": "no job gets a claim of its own. Make a shared one, and list it in gpufleet_workload_defaults.volumes",
    "scheduling": "only Kueue preempts",
    "gpuPreemption": "idle GPUs are reported, and no job is stopped",
    "resourceMonitoring": "idle GPUs are reported, and no job is stopped",
    "nodes": "GPUs are discovered, and a pool is tainted by `taint` in gpufleet_pools",
    "defaultClusterQueueName": "a team with `default_queue` takes unlabelled work",
    "defaultClusterQueueCohortName": "each queue names its own cohort",
    "defaultTopologyName": "each flavor names its own topology",
    "dynamicallyUpdateDefaultClusterQueue": "imported quotas are fixed, while those of gpufleet_teams follow the nodes",
}


def queue_objects(config: Obj, path: str, findings: Findings) -> Iterator[tuple[Obj, str]]:
    """Yield the objects that a KaiwoQueueConfig describes.

    One that was also read as a Kueue object is skipped, as that object has more fields.
    """
    errors = len(findings.problems.errors)
    spec = conform(config.get("spec") or {}, _QUEUE_CONFIG, f"{path}.spec", findings.problems)
    if len(findings.problems.errors) > errors:
        return
    findings.notes.append(
        "Stop Kaiwo's operator before site.yml runs, or it undoes changes. Its KaiwoQueueConfig owns the queues that "
        "it made: delete it only with `kubectl delete kaiwoqueueconfig --all --cascade=orphan`."
    )
    known = set(findings.paths)
    for section in _QUEUE_CONFIG["properties"]:
        for index, item in enumerate(spec.get(section, [])):
            here = f"{path}.spec.{section}[{index}]"
            if not (name := item.get("name") or dig(item, "metadata", "name")):
                findings.not_carried.append(
                    f"{here} ({compact_json(item)}): it has no name. Kaiwo's CRD drops one that is not under metadata."
                )
                continue
            objects = _converted(section, name, item, findings, known)
            yield from ((obj, here) for obj in objects if Ref.of(obj) not in known)


def _converted(section: str, name: str, item: Obj, findings: Findings, known: set[Ref]) -> list[Obj]:
    if section == "resourceFlavors":
        return [] if Ref("ResourceFlavor", "", name) in known else [_flavor(name, item, findings)]
    if section == "topologies":
        return [new_object("Topology", name, spec=item["spec"])]
    if section == "workloadPriorityClasses":
        return [new_object("WorkloadPriorityClass", name, value=item["value"], description=item.get("description"))]
    return [
        canonical(new_object("ClusterQueue", name, spec=item.get("spec", {}))),
        *(new_object("LocalQueue", name, space, spec={"clusterQueue": name}) for space in item.get("namespaces", [])),
    ]


def _flavor(name: str, item: Obj, findings: Findings) -> Obj:
    taints = [{key: value for key, value in taint.items() if key != "timeAdded"} for taint in item.get("taints", [])]
    tolerations = item.get("tolerations", [])
    # Kaiwo admits a job whatever the flavor's taints. In Kueue, nodeTaints alone would hold it back.
    if untolerated := [taint for taint in taints if not tolerates(tolerations, taint)]:
        tolerations = [*tolerations, *({**t, "operator": "Equal" if t.get("value") else "Exists"} for t in untolerated)]
        findings.mended.append(
            f"ResourceFlavor {name}: tolerates its own taints "
            f"({join_truncated(taint['key'] for taint in untolerated)}), so that jobs need not. Remove the "
            "tolerations to admit only jobs that bring their own."
        )
    spec = {
        "nodeLabels": item.get("nodeLabels"),
        "nodeTaints": taints,
        "tolerations": tolerations,
        "topologyName": item.get("topologyName"),
    }
    return new_object("ResourceFlavor", name, spec={key: value for key, value in spec.items() if value})


def read_config(config: Obj, path: str, findings: Findings) -> None:
    """Take from a KaiwoConfig what has a variable, and list the rest."""
    if not isinstance(spec := config.get("spec") or {}, dict):
        findings.problems.error(f"{path}.spec", "must be a mapping.")
        return
    values: dict[str, Any] = {}
    for key, value in spec.items():
        values |= {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}

    def carry(setting: str, variable: str, instead: object = None) -> None:
        if variable not in findings.settings and values.get(setting):
            value = values.pop(setting)
            findings.settings[variable] = (instead or value, f"From KaiwoConfig's {setting}.")

    carry("gpuPreemption.defaultThreshold", "gpufleet_idle_threshold")
    carry("resourceMonitoring.lowUtilizationThreshold", "gpufleet_idle_threshold")
    carry("resourceMonitoring.targetNamespaces", "gpufleet_idle_namespaces")
    carry("nodes.excludeMasterNodesFromNodePools", "gpufleet_exclude_nodes", "node-role.kubernetes.io/control-plane")
    _carry_defaults(values, findings)
    for setting, value in values.items():
        if value not in (None, "", []):
            why = _NO_VARIABLE.get(str(setting).partition(".")[0], "it is not known")
            findings.not_carried.append(f"KaiwoConfig {setting} ({value}): {why}.")


def _carry_defaults(values: dict[str, Any], findings: Findings) -> None:
    """Move the settings that are workload defaults out of `values`."""
    ray = {"image": values.pop("ray.defaultRayImage", None), "head_memory": values.pop("ray.headPodMemory", None)}
    scheduler = values.pop("scheduling.kubeSchedulerName", None)
    # Kaiwo takes a memory of 0 for none.
    defaults = {"scheduler_name": scheduler, "ray": {key: item for key, item in ray.items() if item and item != "0"}}
    if not (defaults := {key: item for key, item in defaults.items() if item}):
        return
    if findings.live and not findings.mutates:
        cause = f"gpufleet_workload_defaults {how_to_enable(findings.live)}"
        findings.not_carried.append(f"KaiwoConfig's defaults ({compact_json(defaults)}): {cause}")
        return
    findings.settings["gpufleet_workload_defaults"] = (
        defaults,
        "From KaiwoConfig's scheduling and ray. The cluster must serve MutatingAdmissionPolicies.",
    )
    if scheduler:
        findings.notes.append(
            f"Every job that names no scheduler will get {scheduler}, and not only those whose pods Kaiwo wrote. "
            "Remove scheduler_name from gpufleet_workload_defaults before you uninstall that scheduler with Kaiwo."
        )
