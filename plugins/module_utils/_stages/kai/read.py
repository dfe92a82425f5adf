"""Loads KAI's chart, and reads what Helm and the operator have made."""

from __future__ import annotations

from ..._engine.read import learn_kinds, look_up
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube import yaml_text
from ..._kube.client import Client
from ..._kube.download import shown
from ..._kube.helm.chart import find_chart
from ..._kube.helm.history import HelmHistory, read_records
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.objects import Obj, Ref, annotations_of, dig, is_ours, labels_of
from ..._model.snapshot import Snapshot
from ..autoscaling.read import has_crd, has_our_kai_objects
from ..install.kueue_config import merged
from ..install.read import read_recorded
from ..install.release import parse_objects, placed
from .api import CONFIG
from .names import kai_namespace
from .release import KaiRelease

PINNED_KAI = "v0.16.9"
_CHART = "gpufleet_kai_chart"
_RELEASE = "kai-scheduler"
_DEPLOYER = "kaiConfigDeployer"


def load_kai(client: Client, settings: Settings, snapshot: Snapshot, problems: Problems) -> None:
    config = snapshot.objects.get(CONFIG)
    if not (settings.uses_kai or has_our_kai_objects(snapshot)):
        return
    namespace = kai_namespace(settings, snapshot)
    if config:
        snapshot.kai_services = client.list_objects(KNOWN_KINDS["Service"], namespace)
    if settings.kai_install == "external" or not (settings.uses_kai or (config and is_ours(config))):
        return
    history = read_records(client, _RELEASE, namespace)
    if history.is_ours:
        snapshot.kai_recorded = read_recorded(client, snapshot, history)
    elif history.records or snapshot.kai_operator:
        if settings.uses_kai:
            cause = f"someone else has installed KAI in {namespace}. To use it, set this variable to external."
            problems.error("gpufleet_kai_install", cause)
        return
    snapshot.kai_history = history
    if settings.uses_kai and not any(error.startswith("gpufleet_kai_") for error in problems.errors):
        snapshot.kai_release = _release(client, settings, snapshot, history, problems)


def _release(
    client: Client, settings: Settings, snapshot: Snapshot, history: HelmHistory, problems: Problems
) -> KaiRelease | None:
    version = settings.kai_version or history.chart_version or PINNED_KAI
    chart = find_chart(settings, settings.kai_chart, _CHART, f"v{version.removeprefix('v')}", problems)
    if not chart:
        return None
    values = _values(settings)
    is_new = not has_crd(snapshot, CONFIG.kind)
    try:
        # With its deployer, the chart shows the Config that its values amount to.
        showing = merged(values, {_DEPLOYER: {"enabled": True}})
        flags = ["--include-crds"] if is_new else []
        rendered = parse_objects(chart.render(history.name, history.namespace, showing, snapshot.kubernetes, flags))
        config, own_version = _config(rendered), chart.own_version()
    except ValueError as error:
        problems.error(_CHART, f"{shown(chart.reference)} {error}.")
        return None
    if settings.kai_version and settings.kai_version.removeprefix("v") != own_version.removeprefix("v"):
        problems.error("gpufleet_kai_version", f"is {settings.kai_version}, but {_CHART} names {own_version}.")
    rendered = [obj for obj in rendered if "helm.sh/hook" not in annotations_of(obj)]
    operator = next((obj for obj in rendered if labels_of(obj).get("app") == "kai-operator"), None)
    if not config or not operator or any(obj["kind"] in ("SchedulingShard", "Queue") for obj in rendered):
        problems.error(_CHART, f"{shown(chart.reference)} is not the chart of KAI Scheduler 0.16 or later.")
        return None
    crds = [obj for obj in rendered if obj["kind"] == "CustomResourceDefinition"]
    learn_kinds(client, snapshot, rendered)
    objects = [placed(obj, snapshot.kinds, history.namespace) for obj in rendered if obj not in crds]
    look_up(client, snapshot, map(Ref.of, objects))
    return KaiRelease(chart, own_version, values, objects, crds, config)


def _values(settings: Settings) -> Obj:
    config = settings.kai_config
    ours: Obj = {
        _DEPLOYER: {"enabled": False},
        "defaultShard": {"enabled": False},
        "defaultQueue": {"createDefaultQueue": False},
        # These two also apply to the operator itself.
        "global": {"jsonLog": bool(config.json_logs)},
        "operator": {"replicaCount": config.replicas or 1},
    }
    # The chart would copy Kueue's Topologies into KAI's, where nothing would ever prune them.
    return merged(merged({"topologyMigration": {"enabled": False}}, settings.kai_helm_values), ours)


def _config(rendered: list[Obj]) -> Obj | None:
    texts = (dig(obj, "data", f"{CONFIG.name}.yaml") for obj in rendered if obj["kind"] == "ConfigMap")
    spec: Obj | None = dig(yaml_text.load(next(filter(None, texts), "")), "spec")
    return spec
