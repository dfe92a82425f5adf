"""Plans the objects of Kueue's release, adjusted so that applying them again changes nothing."""

from __future__ import annotations

from dataclasses import dataclass

from ..._cluster.cluster import Cluster
from ..._cluster.installation import CONFIG_KEY, KINDS_ANNOTATION, VERSION_ANNOTATION, config_map_name, config_of
from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._inventory.checks import RESERVED_NAMESPACES
from ..._inventory.wording import join_truncated
from ..._kube import yaml_text
from ..._kube.helm.history import in_release
from ..._kube.kinds import CRD
from ..._kube.manifest import with_namespace
from ..._kube.names import MANAGED_NAMESPACE_LABEL
from ..._kube.objects import (
    Obj,
    Objects,
    Ref,
    annotations_of,
    compact_json,
    dig,
    digest,
    is_ours,
    kind_of,
    labels_of,
    with_metadata,
)
from ..._kube.selectors import selector_matches
from ..._model.kueue import flag_gates
from ..._model.namespaces import NAME_LABEL, check_scope, listed_namespaces, managed_namespace
from ..._model.patches import MetadataPatch, owned_keys, owned_record
from .changed_defaults import changed_defaults, lost_by_adoption
from .checks import check_external, check_kueue
from .frameworks import warn_of_unqueued_kinds
from .helm import HelmPlan, helm_values, takeover
from .kueue_config import VARIABLE
from .read import LISTED_KINDS, InstallFacts
from .release import Release
from .upgrade import check_upgrade
from .variables import InstallSettings
from .visibility import is_switched_off, visibility_warnings
from .webhooks import for_kueue

# On the ConfigMap and on the pod template, so that the controller restarts exactly when its configuration is written.
REVISION_ANNOTATION = "gpufleet/config-revision"
_PLACEHOLDER_BUNDLES = (None, "", "Cg==")


@dataclass
class InstallPlan(Desired):
    # Set when Helm installs the release, whose objects are then in here instead of in `objects`.
    helm: HelmPlan | None = None


def plan_install(context: Context, facts: InstallFacts, objects: Objects) -> InstallPlan:
    plan = _plan_release(context, facts.release) if facts.release else InstallPlan()
    check_kueue(context)
    pruned = {Ref.of(obj).name for obj in plan.pruned}
    context.problems.warnings += visibility_warnings(name for name in facts.dead_apis if name not in pruned)
    if context.kueue.is_external:
        check_external(context, facts.webhook_configurations)
        warn_of_unqueued_kinds(context, facts.job_kinds)
    return plan


def _plan_release(context: Context, release: Release) -> InstallPlan:
    objects, history = _objects(context, release), release.history
    _check_controller(context, release)
    check_upgrade(context, release)
    risks = takeover(context, history, objects if release.chart else None)
    values = helm_values(context.settings.of(InstallSettings), context.kueue.config or {}) if release.chart else {}
    installed = context.cluster.installation
    context.problems.warnings += changed_defaults(context, installed)
    if installed and not (history.is_ours or is_ours(installed.deployment)):
        context.problems.warnings += lost_by_adoption(context, installed, release, values)

    patches = _keep_in_scope(context)
    patches += _manage_suspended_jobs(context, {patch.ref for patch in patches})
    pruned = _dropped(context, release, objects)
    if release.chart:
        helm = HelmPlan(
            release.chart,
            values,
            history,
            [in_release(obj, history) for obj in objects],
            release.version and str(release.version),
        )
        return InstallPlan(patches=patches, pruned=pruned, risks=risks, helm=helm)
    # Without its records, Helm can no longer uninstall what is now ours.
    return InstallPlan(objects, patches, pruned=[*pruned, *history.records], risks=risks)


def _dropped(context: Context, release: Release, objects: list[Obj]) -> list[Obj]:
    """Return what an earlier release had and this one lacks. It goes even without pruning: old webhooks block work."""
    live, wanted = context.cluster.objects, set(map(Ref.of, objects))
    of_helm = [obj for ref in release.recorded if ref.kind not in (CRD, "Namespace") and (obj := live.get(ref))]
    return [
        obj for obj in Objects([*prunable_objects(live, objects, "install"), *of_helm]) if Ref.of(obj) not in wanted
    ]


def _manage_suspended_jobs(context: Context, patched: set[Ref]) -> list[MetadataPatch]:
    """Return patches that label the listed namespaces with suspended Jobs.

    Kueue looks at an unchanged Job only when the controller starts, so the namespace must be managed by then.
    """
    live, patches = context.cluster.objects, []
    teams = listed_namespaces(context.settings)
    waiting = {job["metadata"]["namespace"] for job in live.of("Job") if dig(job, "spec", "suspend")}
    for ref in (Ref("Namespace", "", name) for name in sorted(waiting.intersection(teams))):
        if (
            ref not in patched
            and (namespace := live.get(ref))
            and labels_of(namespace).get(MANAGED_NAMESPACE_LABEL) != "true"
        ):
            owned = {*owned_keys(annotations_of(namespace), "labels"), MANAGED_NAMESPACE_LABEL}
            patches.append(MetadataPatch(ref, {MANAGED_NAMESPACE_LABEL: "true"}, owned_record(owned)))
    return patches


def _objects(context: Context, release: Release) -> list[Obj]:
    cluster, config = context.cluster, context.kueue.config or {}
    config_map = _config_map(release.config_map, config, cluster.objects.get(Ref.of(release.config_map)))
    objects = []
    for obj in release.objects:
        if obj is release.config_map:
            obj = config_map
        elif obj is release.deployment:
            obj = _versioned(_controller(release, annotations_of(config_map)[REVISION_ANNOTATION]), release)
        elif obj["kind"] == CRD:
            obj = _versioned(obj, release)
        elif obj["kind"] == "ServiceMonitor":
            obj = with_metadata(obj, "labels", dict(context.target.monitor_labels))
        elif obj.get("webhooks"):
            obj = for_kueue(obj, config["managedJobsNamespaceSelector"])
        if not is_switched_off(obj, context.kueue) and _is_served(obj, context, release):
            objects.append(_without_filled_fields(with_namespace(obj, cluster.kinds, release.namespace)))
    return objects


def _check_controller(context: Context, release: Release) -> None:
    """Refuse what would keep the new controller from starting, or start it beside another."""
    installed, config, problems = context.cluster.installation, context.kueue.config or {}, context.problems
    if installed and Ref.of(installed.deployment) != Ref.of(release.deployment):
        problems.error(
            "gpufleet_kueue_install",
            f"Kueue already runs as {Ref.of(installed.deployment)}, and this release would add a second "
            "controller. Set this variable to external.",
        )
    if config.get("featureGates") and flag_gates(release.deployment):
        cause = "the controller has --feature-gates too, and refuses to start with both. Set all gates in one place."
        problems.error(f"{VARIABLE}.featureGates", cause)
    # A selector that is malformed has been reported already.
    if problems.errors:
        return
    for name in ("kube-system", release.namespace):
        if selector_matches(config["managedJobsNamespaceSelector"], {NAME_LABEL: name}):
            cause = f"selects {name}, where no pod could start while Kueue is down. Exclude that namespace."
            problems.error(f"{VARIABLE}.managedJobsNamespaceSelector", cause)


def _is_served(obj: Obj, context: Context, release: Release) -> bool:
    kind = context.cluster.kinds.get(kind_of(obj))
    if kind and context.cluster.serves(kind):
        return True
    if obj["kind"] == "ServiceMonitor":
        cause = "the cluster has no ServiceMonitor CRD. Install the Prometheus Operator first."
        context.problems.error("gpufleet_kueue_prometheus", cause)
    else:
        cause = f"it holds a {obj['kind']}, and the cluster does not serve {obj['apiVersion']}. Install that API first."
        context.problems.error("gpufleet_kueue_chart" if release.chart else "gpufleet_kueue_manifest", cause)
    return False


def _config_map(released: Obj, config: Obj, live: Obj | None) -> Obj:
    text, revision = yaml_text.dump(config), digest(config)
    if live and config_of(live) == config:
        text, revision = live["data"][CONFIG_KEY], annotations_of(live).get(REVISION_ANNOTATION, revision)
    elif live:
        # The controller may have started on a hand edit, so going back to an earlier content restarts it too.
        revision = digest([config, live["metadata"]["resourceVersion"]])
    config_map = {**released, "data": {**released["data"], CONFIG_KEY: text}}
    return with_metadata(config_map, "annotations", {REVISION_ANNOTATION: revision})


def is_restart_pending(cluster: Cluster) -> bool:
    """Tell whether an interrupted run has written the configuration, but not restarted the controller with it."""
    if not cluster.installation:
        return False
    deployment = cluster.installation.deployment
    config_map = cluster.objects.get(Ref("ConfigMap", Ref.of(deployment).namespace, config_map_name(deployment) or ""))
    written = dig(config_map, "metadata", "annotations", REVISION_ANNOTATION)
    return bool(written) and written != dig(
        deployment, "spec", "template", "metadata", "annotations", REVISION_ANNOTATION
    )


def _controller(release: Release, revision: str) -> Obj:
    deployment = release.deployment
    template = with_metadata(deployment["spec"]["template"], "annotations", {REVISION_ANNOTATION: revision})
    deployment = {**deployment, "spec": {**deployment["spec"], "template": template}}
    listed = {kind.key for kind in LISTED_KINDS}
    unlisted = {(obj["apiVersion"], obj["kind"]) for obj in release.objects if kind_of(obj) not in listed}
    if unlisted and not release.chart:
        return with_metadata(deployment, "annotations", {KINDS_ANNOTATION: compact_json(sorted(unlisted))})
    return deployment


def _versioned(obj: Obj, release: Release) -> Obj:
    return with_metadata(obj, "annotations", {VERSION_ANNOTATION: str(release.version)}) if release.version else obj


def _without_filled_fields(obj: Obj) -> Obj:
    """Remove the fields that a controller fills in, or every run would empty them."""
    dropped = {"status", "rules"} if "aggregationRule" in obj else {"status"}
    obj = {key: value for key, value in obj.items() if key not in dropped}
    holders = [hook.get("clientConfig") for hook in obj.get("webhooks") or []]
    for holder in (*holders, dig(obj, "spec", "conversion", "webhook", "clientConfig")):
        if holder and holder.get("caBundle") in _PLACEHOLDER_BUNDLES:
            holder.pop("caBundle", None)
    return obj


def _keep_in_scope(context: Context) -> list[MetadataPatch]:
    """Return patches that label the namespaces with LocalQueues, as Kueue will ignore unlabelled ones."""
    live = context.cluster.objects
    in_use = {queue["metadata"]["namespace"] for queue in live.of("LocalQueue")}
    if reserved := sorted(in_use & set(RESERVED_NAMESPACES)):
        context.problems.error(
            "gpufleet_kueue_install",
            f"there are LocalQueues in {join_truncated(reserved)}, which would leave Kueue's scope. "
            "Move them, or set this variable to external.",
        )
    patches = [managed_namespace(name, live, context.kueue) for name in sorted(in_use & live.names("Namespace"))]
    check_scope(patches, live, context.kueue, context.problems)
    return patches
