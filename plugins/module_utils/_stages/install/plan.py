"""Kueue's release, made safe to apply again and again."""

from __future__ import annotations

from ..._engine.context import Context, HelmPlan, Kueue
from ..._engine.desired import Desired, Marks, owned_keys, owned_record
from ..._engine.installation import CONFIG_KEY, KINDS_ANNOTATION, VERSION_ANNOTATION, config_of, flag_gates
from ..._engine.namespaces import NAME_LABEL, keep_in_scope, listed_namespaces, managed_selector
from ..._engine.read import STAGE_KINDS
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube import yaml_text
from ..._kube.kueue_api import KueueApi
from ..._kube.names import DEFAULT_TEAM, MANAGED_NAMESPACE_LABEL
from ..._kube.objects import Obj, Ref, annotations_of, compact_json, dig, digest, is_ours, labels_of, with_metadata
from ..._kube.selectors import selector_matches
from ..._kube.version import Version
from ..._model.snapshot import Snapshot
from .changed_defaults import changed_defaults, lost_by_adoption
from .helm import check_takeover, in_release
from .kueue_config import PLACE, merged_config
from .release import Release, placed
from .upgrade import CRD, check_upgrade
from .webhooks import scoped

# On the ConfigMap and on the pod template, so that the controller restarts exactly when its configuration is written.
REVISION_ANNOTATION = "gpufleet/config-revision"
_PLACEHOLDER_BUNDLES = (None, "", "Cg==")
_LISTED_KINDS = (*STAGE_KINDS["install"], CRD, "Namespace", "ConfigMap", "Deployment", "Secret", "Service")


def installed_kueue(snapshot: Snapshot) -> Kueue:
    if not (installed := snapshot.kueue):
        return Kueue(snapshot.api)
    return Kueue(snapshot.api, installed.version, installed.config, installed.deployment)


def released_kueue(release: Release, settings: Settings, problems: Problems) -> Kueue:
    config = controller_config(release.config, settings, release.version, release.namespace, problems)
    crds = [obj for obj in release.objects if obj["kind"] == CRD]
    return Kueue(KueueApi.from_crds(crds), release.version, config, release.deployment)


def controller_config(
    base: Obj, settings: Settings, version: Version | None, namespace: str, problems: Problems
) -> Obj:
    config = merged_config(base, settings.kueue_config, version, problems)
    if dig(settings.kueue_config, "managedJobsNamespaceSelector") is None:
        config["managedJobsNamespaceSelector"] = managed_selector(namespace)
    return config


def plan_install(context: Context, release: Release) -> Desired:
    """With Helm, the objects go to `context.helm` instead of into the result."""
    objects, history = _objects(context, release), release.history
    _check_controller(context, release)
    check_upgrade(context, release)
    check_takeover(context, history, objects if release.chart else None)
    if installed := context.snapshot.kueue:
        context.problems.warnings += changed_defaults(context, installed)
        if not (history.is_ours or is_ours(installed.deployment)):
            context.problems.warnings += lost_by_adoption(context, installed, release)

    wanted = {Ref.of(obj) for obj in objects}
    dropped = (ref for ref in release.recorded if ref not in wanted and ref.kind not in (CRD, "Namespace"))
    context.helm_leftovers = [obj for ref in dropped if (obj := context.snapshot.objects.get(ref))]
    marks = keep_in_scope(context)
    marks += _resuming(context, {mark.ref for mark in marks})
    if not release.chart:
        # Without its records, Helm can no longer uninstall what is now ours.
        context.helm_leftovers += history.records
        return Desired(objects, marks)
    context.helm = HelmPlan(release.chart, release.values, history, [in_release(obj, history) for obj in objects])
    return Desired([], marks)


def _resuming(context: Context, marked: set[Ref]) -> list[Marks]:
    """Kueue looks at an idle Job only when it starts, so a team's namespace that holds one must be in scope first."""
    live, marks = context.snapshot.objects, []
    teams = listed_namespaces(context.settings) or [DEFAULT_TEAM]
    waiting = {job["metadata"]["namespace"] for job in live.of("Job") if dig(job, "spec", "suspend")}
    for ref in (Ref("Namespace", "", name) for name in sorted(waiting.intersection(teams))):
        if (
            ref not in marked
            and (namespace := live.get(ref))
            and labels_of(namespace).get(MANAGED_NAMESPACE_LABEL) != "true"
        ):
            owned = {*owned_keys(annotations_of(namespace), "labels"), MANAGED_NAMESPACE_LABEL}
            marks.append(Marks(ref, {MANAGED_NAMESPACE_LABEL: "true"}, owned_record(owned)))
    return marks


def _objects(context: Context, release: Release) -> list[Obj]:
    snapshot, config = context.snapshot, context.kueue.config or {}
    config_map = _config_map(release.config_map, config, snapshot.objects.get(Ref.of(release.config_map)))
    objects = []
    for obj in release.objects:
        if obj is release.config_map:
            obj = config_map
        elif obj is release.deployment:
            obj = _versioned(_controller(release, annotations_of(config_map)[REVISION_ANNOTATION]), release)
        elif obj["kind"] == CRD:
            obj = _versioned(obj, release)
        elif obj.get("webhooks"):
            obj = scoped(obj, config["managedJobsNamespaceSelector"])
        if _is_served(obj, context, release):
            objects.append(_without_filled_fields(placed(obj, snapshot.kinds, release.namespace)))
    return objects


def _check_controller(context: Context, release: Release) -> None:
    """Refuse what would keep the new controller from starting, or start it beside another."""
    installed, config, problems = context.snapshot.kueue, context.kueue.config or {}, context.problems
    if installed and Ref.of(installed.deployment) != Ref.of(release.deployment):
        problems.error(
            "gpufleet_kueue_install",
            f"Kueue already runs as {Ref.of(installed.deployment)}, and this release would add a second "
            "controller. Set this variable to external.",
        )
    if config.get("featureGates") and flag_gates(release.deployment):
        cause = "the controller has --feature-gates too, and refuses to start with both. Set all gates in one place."
        problems.error(f"{PLACE}.featureGates", cause)
    # A selector that is malformed has been reported already.
    for name in () if problems.errors else ("kube-system", release.namespace):
        if selector_matches(config["managedJobsNamespaceSelector"], {NAME_LABEL: name}):
            cause = f"selects {name}, where no pod could start while Kueue is down. Exclude that namespace."
            problems.error(f"{PLACE}.managedJobsNamespaceSelector", cause)


def _is_served(obj: Obj, context: Context, release: Release) -> bool:
    kind = context.snapshot.kinds.get(obj["kind"])
    if kind and context.snapshot.serves(kind):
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


def _controller(release: Release, revision: str) -> Obj:
    deployment = release.deployment
    template = with_metadata(deployment["spec"]["template"], "annotations", {REVISION_ANNOTATION: revision})
    deployment = {**deployment, "spec": {**deployment["spec"], "template": template}}
    unlisted = {(obj["apiVersion"], obj["kind"]) for obj in release.objects if obj["kind"] not in _LISTED_KINDS}
    if unlisted and not release.chart:
        return with_metadata(deployment, "annotations", {KINDS_ANNOTATION: compact_json(sorted(unlisted))})
    return deployment


def _versioned(obj: Obj, release: Release) -> Obj:
    return with_metadata(obj, "annotations", {VERSION_ANNOTATION: str(release.version)}) if release.version else obj


def _without_filled_fields(obj: Obj) -> Obj:
    """Leave out what a controller fills in, or it would be emptied on every run."""
    dropped = {"status", "rules"} if "aggregationRule" in obj else {"status"}
    obj = {key: value for key, value in obj.items() if key not in dropped}
    holders = [hook.get("clientConfig") for hook in obj.get("webhooks") or []]
    for holder in (*holders, dig(obj, "spec", "conversion", "webhook", "clientConfig")):
        if holder and holder.get("caBundle") in _PLACEHOLDER_BUNDLES:
            holder.pop("caBundle", None)
    return obj
