"""Loads KAI's chart, and reads what Helm and the operator have made."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._cluster.reader import LIMITS_AND_POOL_RECORD, Listing
from ..._engine.helm_steps import find_chart, read_recorded
from ..._engine.stage_reader import StageReader
from ..._inventory.variables import PREFIX
from ..._kube import yaml_text
from ..._kube.client import ignoring_forbidden
from ..._kube.download import shown
from ..._kube.helm.chart import Chart
from ..._kube.helm.history import HelmHistory, read_records
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.manifest import parse_objects, with_namespace
from ..._kube.objects import Obj, Ref, annotations_of, dig, is_ours, labels_of, merged, stage_of
from ..._model.releases import PINNED_KAI
from ..install.variables import InstallSettings
from .api import CONFIG, CONFIG_KIND, KAI_KINDS
from .names import kai_namespace
from .variables import KAI_VARIABLES, KaiSettings, kai_pools


@dataclass
class KaiRelease:
    chart: Chart
    version: str
    values: Obj
    objects: list[Obj]
    # Helm creates these once, and the chart's own hook upgrades them.
    crds: list[Obj] = field(default_factory=list)
    # The spec of the Config that the chart would write, were it the owner.
    config: Obj = field(default_factory=dict)


_CHART = "gpufleet_kai_chart"
_RELEASE = "kai-scheduler"
_DEPLOYER = "kaiConfigDeployer"


@dataclass
class KaiFacts:
    namespace: str
    operator: Obj | None = None
    services: list[Obj] = field(default_factory=list)
    # Where this run may install or remove KAI with Helm: its records, what they list, and the chart.
    history: HelmHistory | None = None
    recorded: list[Ref] = field(default_factory=list)
    release: KaiRelease | None = None


def observe_kai(reader: StageReader) -> None:
    """List KAI's objects, which the labels of nodes and the policies depend on. Without KAI it sends no request."""
    with ignoring_forbidden(not kai_pools(reader.settings)):
        reader.list_all(map(Listing, KAI_KINDS))


def read_kai(reader: StageReader) -> KaiFacts:
    client, cluster, settings = reader.client, reader.cluster, reader.settings.of(KaiSettings)
    reader.list_all(LIMITS_AND_POOL_RECORD)
    is_used, config = bool(kai_pools(reader.settings)), cluster.objects.get(CONFIG)
    if not (is_used or any(stage_of(obj) for kind in KAI_KINDS for obj in cluster.objects.of(kind.name))):
        return KaiFacts(kai_namespace(settings, cluster, None))
    operator = next(iter(client.list_objects(KNOWN_KINDS["Deployment"], selector="app=kai-operator")), None)
    facts = KaiFacts(kai_namespace(settings, cluster, operator), operator)
    if config:
        facts.services = client.list_objects(KNOWN_KINDS["Service"], facts.namespace)
    if settings.kai_install == "helm" and (is_used or (config and is_ours(config))):
        _read_helm(reader, facts, is_used)
    return facts


def _read_helm(reader: StageReader, facts: KaiFacts, is_used: bool) -> None:
    history = read_records(reader.client, _RELEASE, facts.namespace)
    if history.is_ours:
        facts.recorded = read_recorded(reader, history)
    elif history.records or facts.operator:
        if is_used:
            cause = f"someone else has installed KAI in {facts.namespace}. To use it, set this variable to external."
            reader.problems.error("gpufleet_kai_install", cause)
        return
    facts.history = history
    if is_used and not reader.problems.has_error_at(*(PREFIX + name for name in KAI_VARIABLES)):
        facts.release = _release(reader, history)


def _release(reader: StageReader, history: HelmHistory) -> KaiRelease | None:
    cluster, problems = reader.cluster, reader.problems
    settings, helm = reader.settings.of(KaiSettings), reader.settings.of(InstallSettings).kueue_helm_binary
    version = settings.kai_version or history.chart_version or str(PINNED_KAI)
    chart = find_chart(helm, settings.kai_chart, _CHART, f"v{version.removeprefix('v')}", problems)
    if not chart:
        return None
    values = _values(settings)
    is_new = not cluster.has_crd(CONFIG_KIND)
    try:
        # With its deployer, the chart shows the Config that its values amount to.
        showing = merged(values, {_DEPLOYER: {"enabled": True}})
        flags = ["--include-crds"] if is_new else []
        rendered = parse_objects(chart.render(history.name, history.namespace, showing, cluster.kubernetes, flags))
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
    reader.learn_kinds(rendered)
    objects = [with_namespace(obj, reader.cluster.kinds, history.namespace) for obj in rendered if obj not in crds]
    reader.look_up(map(Ref.of, objects))
    return KaiRelease(chart, own_version, values, objects, crds, config)


def _values(settings: KaiSettings) -> Obj:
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
