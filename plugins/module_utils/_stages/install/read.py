"""Reads the installed Kueue, and finds the release that a run installs, from a manifest or from a chart."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._cluster.installation import other_kinds, present_release
from ..._cluster.reader import OURS, Listing, Reader, our_objects
from ..._engine.helm_steps import find_chart, read_recorded
from ..._engine.stage_reader import StageReader
from ..._inventory.problems import Problems
from ..._kube.client import ignoring_forbidden
from ..._kube.download import shown
from ..._kube.helm.chart import is_single_version
from ..._kube.helm.history import NAME_ANNOTATION, NAMESPACE_ANNOTATION, HelmHistory, read_records
from ..._kube.kinds import CRD, KNOWN_KINDS, kind_info
from ..._kube.manifest import parse_objects, with_namespace
from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import Obj, Ref, annotations_of, kind_of
from ..._kube.version import Version
from ..._model.job_kinds import JobKind
from .frameworks import added_frameworks, with_frameworks
from .helm import chart_config, helm_values
from .kueue_config import controller_config, with_needs
from .release import Release, load_release, release_of, target_version, with_version
from .variables import CHART, InstallSettings
from .visibility import read_dead_apis
from .webhooks import WEBHOOK_KINDS

# Listed in Kueue's namespace alone, so that nobody needs the right to list every Secret.
_IN_OWN_NAMESPACE = ("ConfigMap", "Deployment", "Secret", "Service")
_CLUSTER_WIDE = (
    *("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount", "APIService", *WEBHOOK_KINDS),
    *("FlowSchema", "PriorityLevelConfiguration", "ServiceMonitor"),
)
LISTED_KINDS = tuple(KNOWN_KINDS[name] for name in (CRD, "Namespace", *_IN_OWN_NAMESPACE, *_CLUSTER_WIDE))
_CHOOSE_THE_RELEASE = tuple(f"gpufleet_kueue_{name}" for name in ("install", "version", "manifest", "checksum"))


@dataclass
class InstallFacts:
    # None when this run does not install Kueue, or could not load it.
    release: Release | None = None
    # Read only for an external Kueue.
    webhook_configurations: list[Obj] = field(default_factory=list)
    job_kinds: list[JobKind] = field(default_factory=list)
    # For an uninstall: our Helm release, and those of its objects that exist.
    history: HelmHistory = field(default_factory=HelmHistory)
    recorded: list[Ref] = field(default_factory=list)
    # The visibility APIServices that are unavailable.
    dead_apis: list[str] = field(default_factory=list)


def read_install(reader: StageReader) -> InstallFacts:
    facts = _read_kueue(reader)
    return facts if reader.uninstalling else replace(facts, dead_apis=read_dead_apis(reader.client, reader.cluster))


def _read_kueue(reader: StageReader) -> InstallFacts:
    settings = reader.settings.of(InstallSettings)
    if settings.is_external:
        if reader.uninstalling:
            return InstallFacts()
        return InstallFacts(webhook_configurations=_webhook_configurations(reader), job_kinds=reader.served_job_kinds())
    in_namespace = [Listing(KNOWN_KINDS[name], reader.cluster.kueue_namespace, OURS) for name in _IN_OWN_NAMESPACE]
    # The stage `queues` lists all ServiceAccounts.
    kinds = [name for name in _CLUSTER_WIDE if name != "ServiceAccount" or "queues" not in reader.stages]
    reader.list_all([*in_namespace, *our_objects(map(kind_info, kinds))])
    if reader.uninstalling:
        _read_other_kinds(reader)
        history = _read_history(reader)
        return InstallFacts(history=history, recorded=read_recorded(reader, history) if history.is_ours else [])
    if reader.problems.has_error_at(*_CHOOSE_THE_RELEASE) or not (release := _find_release(reader, settings)):
        return InstallFacts()
    _read_release_objects(reader, release)
    if not reader.cluster.installation and "queues" in reader.stages:
        # Jobs that an uninstall left suspended.
        reader.list_all([Listing(KNOWN_KINDS["Job"], selector=QUEUE_LABEL)])
    recorded = read_recorded(reader, release.history) if release.history.records else []
    return InstallFacts(replace(release, recorded=recorded))


def _webhook_configurations(reader: StageReader) -> list[Obj]:
    with ignoring_forbidden():
        return [obj for kind in WEBHOOK_KINDS for obj in reader.client.list_objects(KNOWN_KINDS[kind])]
    # Whoever only manages queues may lack the right.
    reader.problems.warn("The scope of Kueue's webhooks was not checked, for lack of the right to list them.")
    return []


def _read_history(reader: Reader) -> HelmHistory:
    """Read the records of the Helm release that Kueue's Deployment belongs to, or would."""
    installed = reader.cluster.installation
    annotations = annotations_of(installed.deployment) if installed else {}
    name = annotations.get(NAME_ANNOTATION, HelmHistory.name)
    return read_records(reader.client, name, annotations.get(NAMESPACE_ANNOTATION, reader.cluster.kueue_namespace))


def _find_release(reader: StageReader, settings: InstallSettings) -> Release | None:
    problems, history = reader.problems, _read_history(reader)
    present = present_release(reader.client, reader.cluster.installation)
    if settings.kueue_install == "helm":
        if settings.kueue_checksum:
            problems.warn("gpufleet_kueue_checksum verifies only a manifest, so the chart is not verified.")
        release = _from_chart(reader, settings, history, present)
    else:
        if settings.kueue_helm_values:
            problems.warn("gpufleet_kueue_helm_values has no effect unless gpufleet_kueue_install is helm.")
        if release := load_release(settings, present, problems):
            release = replace(release, added_frameworks=added_frameworks(reader, release.config, release.version))
    return release and replace(release, history=history)


def _read_release_objects(reader: Reader, release: Release) -> None:
    """Add the objects of this release and the installed one that the listings by our label have missed."""
    reader.learn_kinds(release.objects)
    _read_other_kinds(reader)
    kinds = reader.cluster.kinds
    wanted = [obj for obj in release.objects if kind_of(obj) in kinds] if release.chart else [release.config_map]
    reader.look_up(Ref.of(with_namespace(obj, kinds, release.namespace)) for obj in wanted)


def _read_other_kinds(reader: Reader) -> None:
    """Read what an earlier manifest made of kinds that no listing covers, such as cert-manager's."""
    earlier = other_kinds(reader.cluster.installation)
    reader.learn_kinds(earlier)
    reader.list_all(our_objects(filter(None, (reader.cluster.kinds.get(kind_of(obj)) for obj in earlier))))


def _from_chart(
    reader: StageReader, settings: InstallSettings, history: HelmHistory, present: Version | None
) -> Release | None:
    cluster, problems = reader.cluster, reader.problems
    if problems.has_error_at(CHART, "gpufleet_kueue_helm_values", "gpufleet_kueue_helm_binary"):
        return None
    version = None
    if not is_single_version(settings.kueue_chart) and not (version := target_version(settings, present, problems)):
        return None
    if not (
        chart := find_chart(
            settings.kueue_helm_binary, settings.kueue_chart, CHART, str(version).removeprefix("v"), problems
        )
    ):
        return None
    source = shown(chart.reference)
    try:
        base = with_needs(chart_config(chart.default_values(), settings), reader.kueue_config, version)
        base = with_frameworks(base, added_frameworks(reader, base, version or Version.parse(chart.own_version())))
        # The configuration's errors are reported once the rendered chart has named the release.
        config = controller_config(base, settings.kueue_config, version, history.namespace, Problems())
        values = helm_values(settings, config)
        objects = parse_objects(
            chart.render(history.name, history.namespace, values, cluster.kubernetes, ["--no-hooks"])
        )
    except ValueError as error:
        problems.error(CHART, f"{source} {error}.")
        return None
    if not (release := release_of(objects, source, CHART, problems)):
        return None
    return with_version(replace(release, version=release.version or version, chart=chart), settings, source, problems)
