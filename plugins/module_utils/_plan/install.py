"""Kueue's release manifest, made safe to apply again and again."""

from __future__ import annotations

from .._core import yaml_text
from .._core.kinds import KUEUE_GROUP
from .._core.kueue_api import KueueApi
from .._core.objects import Obj, Ref, annotations_of, dig, digest, with_metadata
from .._core.problems import Problems
from .._snapshot.installation import CONFIG_KEY, VERSION_ANNOTATION, config_of
from .._snapshot.release import Release
from .._snapshot.snapshot import Snapshot
from .._validate.kueue_config import merged_config
from .._validate.settings import Settings
from .context import Context, Kueue
from .desired import Desired
from .namespaces import keep_in_scope, managed_selector

# On the ConfigMap and on the pod template, so that the controller restarts exactly when its configuration is written.
REVISION_ANNOTATION = "gpufleet/config-revision"
_PLACEHOLDER_BUNDLES = (None, "", "Cg==")


def installed_kueue(snapshot: Snapshot) -> Kueue:
    if not (installed := snapshot.kueue):
        return Kueue(snapshot.api)
    return Kueue(snapshot.api, installed.version, installed.config, installed.deployment)


def released_kueue(release: Release, settings: Settings, problems: Problems) -> Kueue:
    config = merged_config(release.config, settings.kueue_config, release.version, problems)
    if dig(settings.kueue_config, "managedJobsNamespaceSelector") is None:
        config["managedJobsNamespaceSelector"] = managed_selector(release.deployment["metadata"]["namespace"])
    crds = [obj for obj in release.objects if obj["kind"] == "CustomResourceDefinition"]
    return Kueue(KueueApi.from_crds(crds), release.version, config, release.deployment)


def plan_install(context: Context, release: Release) -> Desired:
    snapshot, config = context.snapshot, context.kueue.config or {}
    if snapshot.kueue and Ref.of(snapshot.kueue.deployment) != Ref.of(release.deployment):
        context.problems.error(
            "gpufleet_kueue_install",
            f"Kueue already runs as {Ref.of(snapshot.kueue.deployment)}, and the manifest would add a second "
            "controller. Set this variable to external.",
        )
    config_map = _config_map(release.config_map, config, snapshot.objects.get(Ref.of(release.config_map)))
    objects = []
    for obj in release.objects:
        if obj is release.config_map:
            obj = config_map
        elif obj is release.deployment:
            obj = _controller(release, annotations_of(config_map)[REVISION_ANNOTATION])
        elif "webhooks" in obj:
            obj = {
                **obj,
                "webhooks": [_scoped(hook, config["managedJobsNamespaceSelector"]) for hook in obj["webhooks"]],
            }
        if _is_served(obj, context):
            objects.append(_without_filled_fields(obj, snapshot))
    return Desired(objects, keep_in_scope(context))


def _is_served(obj: Obj, context: Context) -> bool:
    kind = context.snapshot.kinds.get(obj["kind"])
    if kind and context.snapshot.serves(kind):
        return True
    if obj["kind"] == "ServiceMonitor":
        cause = "the cluster has no ServiceMonitor CRD. Install the Prometheus Operator first."
        context.problems.error("gpufleet_kueue_prometheus", cause)
    else:
        cause = f"it holds a {obj['kind']}, and the cluster does not serve {obj['apiVersion']}. Install that API first."
        context.problems.error("gpufleet_kueue_manifest", cause)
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
    if release.version:
        return with_metadata(deployment, "annotations", {VERSION_ANNOTATION: str(release.version)})
    return deployment


def _scoped(webhook: Obj, selector: Obj) -> Obj:
    """The webhooks fail closed, so those for jobs and pods must not see other namespaces."""
    groups = {group for rule in webhook.get("rules") or [] for group in rule.get("apiGroups") or []}
    return webhook if groups == {KUEUE_GROUP} else {**webhook, "namespaceSelector": selector}


def _without_filled_fields(obj: Obj, snapshot: Snapshot) -> Obj:
    """Leave out what a controller fills in, or it would be emptied on every run."""
    dropped = {"status", "rules"} if "aggregationRule" in obj else {"status"}
    metadata = {key: obj["metadata"][key] for key in ("name", "labels", "annotations") if obj["metadata"].get(key)}
    if snapshot.kinds[obj["kind"]].namespaced:
        metadata["namespace"] = obj["metadata"].get("namespace") or "default"
    obj = {**{key: value for key, value in obj.items() if key not in dropped}, "metadata": metadata}
    holders = [hook.get("clientConfig") for hook in obj.get("webhooks") or []]
    for holder in (*holders, dig(obj, "spec", "conversion", "webhook", "clientConfig")):
        if holder and holder.get("caBundle") in _PLACEHOLDER_BUNDLES:
            holder.pop("caBundle", None)
    return obj
