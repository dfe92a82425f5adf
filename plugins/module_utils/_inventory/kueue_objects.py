"""The rules by which Kueue's CRDs and webhooks refuse an object, checked before anything is written."""

from __future__ import annotations

from .._kube.kueue_api import KueueApi, canonical, flavor_names
from .._kube.names import HOSTNAME_LABEL
from .._kube.objects import Obj, dig
from .._kube.quantity import format_quantity
from .crd_schema import conform
from .fields import child
from .kubernetes_fields import LABEL_KEY, LABEL_VALUE, Amount, Selector
from .problems import Problems
from .wording import suggest

MAX_QUOTAS_PER_GROUP = 512
MAX_PER_QUEUE = 256
_QUOTA_FIELDS = ("nominalQuota", "borrowingLimit", "lendingLimit")


def checked_object(obj: Obj, api: KueueApi, path: str, problems: Problems) -> Obj | None:
    """Return a Kueue object that a user wrote in its clean v1beta2 form, or None when Kueue would refuse it."""
    kind, errors = obj["kind"], len(problems.errors)
    if not api.kinds:
        # Kueue is missing as a whole, which is reported once, elsewhere.
        return None
    if kind not in api.kinds:
        problems.error(path, f"this Kueue release has no {kind}. Upgrade Kueue, or install its missing CRD.")
        return None
    served = api.served(canonical(obj))
    content = {key: value for key, value in served.items() if key not in ("apiVersion", "kind", "metadata")}
    clean = canonical({**served, **conform(content, api.schemas[kind], path, problems)})
    if len(problems.errors) == errors and (check := _RULES.get(kind)):
        check(clean.setdefault("spec", {}), child(path, "spec"), problems)
    return clean if len(problems.errors) == errors else None


def _check_cluster_queue(spec: Obj, path: str, problems: Problems) -> None:
    _check_groups(spec, path, problems, "cohortName")
    if selector := spec.get("namespaceSelector"):
        Selector().read(selector, f"{path}.namespaceSelector", problems)
    preemption = spec.get("preemption") or {}
    borrows = dig(preemption, "borrowWithinCohort", "policy") not in (None, "Never")
    if borrows and preemption.get("reclaimWithinCohort", "Never") == "Never":
        problems.error(f"{path}.preemption.borrowWithinCohort", "needs a reclaimWithinCohort other than Never.")
    fungibility = spec.get("flavorFungibility") or {}
    policies = (fungibility.get("whenCanBorrow"), fungibility.get("whenCanPreempt", "TryNextFlavor"))
    if "preference" in fungibility and policies != ("TryNextFlavor", "TryNextFlavor"):
        problems.error(f"{path}.flavorFungibility.preference", "needs both of its policies at TryNextFlavor.")
    flavors = flavor_names({"spec": spec})
    for index, check in enumerate(dig(spec, "admissionChecksStrategy", "admissionChecks") or []):
        for flavor in set(check.get("onFlavors") or []) - flavors:
            problems.error(
                f"{path}.admissionChecksStrategy.admissionChecks[{index}].onFlavors",
                f"'{flavor}' is not a flavor of this queue. {suggest(flavor, flavors)}",
            )


def _check_groups(spec: Obj, path: str, problems: Problems, parent_field: str = "parentName") -> None:
    seen: dict[tuple[str, str], str] = {}
    for index, group in enumerate(spec.get("resourceGroups") or []):
        here = f"{path}.resourceGroups[{index}]"
        covered, flavors = group.get("coveredResources") or [], group.get("flavors") or []
        for noun, name in [*(("resource", r) for r in covered), *(("flavor", f["name"]) for f in flavors)]:
            if (noun, name) in seen:
                problems.error(here, f"the {noun} '{name}' is already in {seen[noun, name]}. Kueue allows it once.")
            seen[noun, name] = f"resourceGroups[{index}]"
        for resource in covered:
            LABEL_KEY.read(resource, f"{here}.coveredResources", problems)
        if len(covered) * len(flavors) > MAX_QUOTAS_PER_GROUP:
            problems.error(here, f"has {len(covered) * len(flavors)} quotas, and Kueue allows {MAX_QUOTAS_PER_GROUP}.")
        for number, flavor in enumerate(flavors):
            missing_parent = None if spec.get(parent_field) else parent_field
            _check_flavor_quotas(flavor, covered, missing_parent, f"{here}.flavors[{number}].resources", problems)
    for noun in ("resource", "flavor"):
        if (total := sum(key[0] == noun for key in seen)) > MAX_PER_QUEUE:
            problems.error(f"{path}.resourceGroups", f"lists {total} {noun}s, and Kueue allows {MAX_PER_QUEUE}.")


def _check_flavor_quotas(
    flavor: Obj, covered: list[str], missing_parent: str | None, path: str, problems: Problems
) -> None:
    quotas = flavor.get("resources") or []
    if sorted(quota["name"] for quota in quotas) != sorted(covered):
        listed = ", ".join(quota["name"] for quota in quotas)
        problems.error(path, f"lists {listed}, but must list exactly the covered resources: {', '.join(covered)}.")
        return
    for index, quota in enumerate(quotas):
        here, resource = f"{path}[{index}]", quota["name"]
        read = {f: Amount(resource).read(quota[f], f"{here}.{f}", problems) for f in _QUOTA_FIELDS if f in quota}
        quota.update({field: format_quantity(resource, value) for field, value in read.items() if value is not None})
        for limit in _QUOTA_FIELDS[1:]:
            if limit in quota and missing_parent:
                problems.error(f"{here}.{limit}", f"needs spec.{missing_parent}: there is nobody to share with.")
        if missing_parent != "parentName" and (read.get("lendingLimit") or 0) > (read.get("nominalQuota") or 0):
            problems.error(
                f"{here}.lendingLimit", f"{quota['lendingLimit']} is more than the quota of {quota['nominalQuota']}."
            )
    # Kueue requires the order of coveredResources. Sorting changes no meaning.
    quotas.sort(key=lambda quota: covered.index(quota["name"]))


def _check_flavor(spec: Obj, path: str, problems: Problems) -> None:
    for key, value in (spec.get("nodeLabels") or {}).items():
        LABEL_KEY.read(key, f"{path}.nodeLabels.{key}", problems)
        LABEL_VALUE.read(value, f"{path}.nodeLabels.{key}", problems)
    if spec.get("topologyName") and not spec.get("nodeLabels"):
        problems.error(f"{path}.topologyName", "needs at least one entry in nodeLabels.")
    taints = spec.get("nodeTaints") or []
    if len({(taint["key"], taint["effect"]) for taint in taints}) < len(taints):
        problems.error(f"{path}.nodeTaints", "lists the same key and effect twice.")
    for field in ("nodeTaints", "tolerations"):
        for index, item in enumerate(spec.get(field) or []):
            _check_taint_or_toleration(item, f"{path}.{field}[{index}]", problems)


def _check_taint_or_toleration(item: Obj, path: str, problems: Problems) -> None:
    LABEL_KEY.read(item.get("key"), f"{path}.key", problems)
    LABEL_VALUE.read(item.get("value"), f"{path}.value", problems)
    operator, effect = item.get("operator") or "Equal", item.get("effect") or ""
    if effect not in ("", "NoSchedule", "PreferNoSchedule", "NoExecute"):
        problems.error(f"{path}.effect", f"'{effect}' is not one of NoSchedule, PreferNoSchedule, NoExecute.")
    if operator not in ("Equal", "Exists"):
        problems.error(f"{path}.operator", f"'{operator}' is not one of Equal, Exists.")
    if operator == "Exists" and item.get("value"):
        problems.error(f"{path}.value", "must be left out when the operator is Exists.")
    if operator == "Equal" and not item.get("key"):
        problems.error(f"{path}.key", "is required unless the operator is Exists.")
    if "tolerationSeconds" in item and effect != "NoExecute":
        problems.error(f"{path}.tolerationSeconds", "needs the effect NoExecute.")


def _check_topology(spec: Obj, path: str, problems: Problems) -> None:
    levels = [level["nodeLabel"] for level in spec.get("levels") or []]
    if len(set(levels)) < len(levels):
        problems.error(f"{path}.levels", "lists a level twice.")
    if HOSTNAME_LABEL in levels[:-1]:
        problems.error(f"{path}.levels", f"{HOSTNAME_LABEL} must be the last level. List the widest first.")


_RULES = {
    "ClusterQueue": _check_cluster_queue,
    "Cohort": _check_groups,
    "ResourceFlavor": _check_flavor,
    "Topology": _check_topology,
}
