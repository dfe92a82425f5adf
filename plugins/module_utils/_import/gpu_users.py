"""Who uses or is promised the GPUs of a cluster without Kueue, by its pods, ResourceQuotas and RoleBindings."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .._inventory.checks import RESERVED_NAMESPACES
from .._inventory.wording import join_truncated
from .._kube.client import Client
from .._kube.kinds import KNOWN_KINDS
from .._kube.kubectl import kubectl
from .._kube.objects import Obj, Ref, compact_json, dig, is_ours
from .._kube.pod_spec import has_ended, pod_requests
from .._kube.quantity import Amounts, amounts
from .._model.fleet import Fleet
from .._model.quota_tree import Key
from .findings import Findings

_OF_THE_SYSTEM = re.compile(
    r"^(kube|openshift|gke|cattle)(-|$)|-system$|^kai-scheduler$|^runai$|-operator$|device-plugin"
)


@dataclass
class GpuUser:
    """What one namespace holds and may hold."""

    # By pool and resource.
    held: Counter[Key] = field(default_factory=Counter)
    # The least that any of its ResourceQuotas allows of each accelerator, and their names.
    allowed: Amounts = field(default_factory=dict)
    resource_quotas: list[str] = field(default_factory=list)


def is_of_the_system(namespace: str) -> bool:
    return namespace in RESERVED_NAMESPACES or bool(_OF_THE_SYSTEM.search(namespace))


def read_gpu_users(client: Client, fleet: Fleet, findings: Findings) -> dict[str, GpuUser]:
    users, daemons = defaultdict[str, GpuUser](GpuUser), set[str]()

    def note(pod: Obj) -> None:
        spec, namespace, requests = pod["spec"], pod["metadata"]["namespace"], pod_requests(pod["spec"])
        devices = fleet.accelerators.among(requests)
        if has_ended(pod) or not (devices or spec.get("resourceClaims")):
            return
        if owner := next((o for o in pod["metadata"].get("ownerReferences") or () if o["kind"] == "DaemonSet"), None):
            daemons.add(str(Ref("DaemonSet", namespace, owner["name"])))
            return
        pool = fleet.assignment.pool_of.get(spec.get("nodeName", ""))
        users[namespace].held.update({(pool, resource): requests[resource] for resource in devices} if pool else {})

    client.list_as(KNOWN_KINDS["Pod"], note)
    for quota in client.list_objects(KNOWN_KINDS["ResourceQuota"]):
        ref, hard = Ref.of(quota), dig(quota, "spec", "hard") or {}
        keys = [key for key in hard if key.removeprefix("requests.") in fleet.accelerators]
        allowed = amounts({key.removeprefix("requests."): hard[key] for key in keys})
        # A ResourceQuota of 0 keeps a namespace off the GPUs, and one with scopes holds only for some pods.
        is_scoped = quota["spec"].keys() & {"scopes", "scopeSelector"} if keys else False
        if is_ours(quota) or not (any(allowed.values()) or (keys and ref.namespace in users)):
            continue
        user = users[ref.namespace]
        if not is_scoped:
            user.allowed |= {name: min(n, user.allowed.get(name, n)) for name, n in allowed.items()}
            user.resource_quotas.append(ref.name)
        if not is_of_the_system(ref.namespace):
            in_the_way = [key for key in hard if key in keys or key.rpartition(".")[2] in ("cpu", "memory")]
            patch = compact_json({"spec": {"hard": dict.fromkeys(in_the_way)}})
            findings.notes.append(
                f"{ref} would stop borrowing: a job that Kueue admits beyond it gets no pods. Once the policies deny, "
                f"lift its {join_truncated(in_the_way)} with: "
                f"{kubectl(ref.namespace, 'patch', 'resourcequota', ref.name, '--type=merge', '-p', patch)}"
            )
    if system := sorted(filter(is_of_the_system, users)):
        findings.not_carried.append(f"System namespaces that use GPUs, and get no team: {join_truncated(system, 20)}.")
    if daemons:
        listed = join_truncated(sorted(daemons), 20)
        findings.not_carried.append(f"Device plugins and other DaemonSets, whose GPUs count for no team: {listed}.")
    return {name: user for name, user in sorted(users.items()) if not is_of_the_system(name)}


def read_submitters(client: Client) -> Mapping[str, list[tuple[str, Obj]]]:
    """Return, by namespace, the users and groups who may create Jobs there, each after the name of its RoleBinding."""
    roles = (obj for kind in ("ClusterRole", "Role") for obj in client.list_objects(KNOWN_KINDS[kind]))
    submitting = {Ref.of(role) for role in roles if any(_lets_submit(role))}
    found: dict[str, list[tuple[str, Obj]]] = defaultdict(list)
    for binding in client.list_objects(KNOWN_KINDS["RoleBinding"]):
        ref, role = Ref.of(binding), binding["roleRef"]
        if Ref(role["kind"], ref.namespace if role["kind"] == "Role" else "", role["name"]) in submitting:
            people = (each for each in binding.get("subjects") or () if each["kind"] != "ServiceAccount")
            found[ref.namespace] += [(ref.name, each) for each in people if not each["name"].startswith("system:")]
    return found


def _lets_submit(role: Obj) -> Iterator[bool]:
    """A member may submit jobs, so whoever could only look must not become one."""
    for rule in role.get("rules") or ():
        groups, resources, verbs = ({*rule.get(key, ())} for key in ("apiGroups", "resources", "verbs"))
        creates = any(
            groups & {group, "*"} and resources & {plural, "*"} for group, plural in (("batch", "jobs"), ("", "pods"))
        )
        yield bool(creates and verbs & {"create", "*"})
