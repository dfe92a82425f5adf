"""Finds the release that a run installs, from a manifest or from a chart."""

from __future__ import annotations

from dataclasses import replace

from ..._engine.installation import other_kinds, present_release
from ..._engine.read import OURS, learn_kinds, look_up
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.client import Client
from ..._kube.download import shown
from ..._kube.helm.chart import CHART, find_chart, names_its_version
from ..._kube.helm.history import HelmHistory, read_history
from ..._kube.objects import Ref
from ..._kube.version import Version
from ..._model.snapshot import Snapshot
from .helm import chart_config, helm_values
from .plan import controller_config
from .release import Release, load_release, parse_objects, placed, release_of, target_version, with_version


def find_release(client: Client, settings: Settings, snapshot: Snapshot, problems: Problems) -> Release | None:
    history, present = read_history(client, snapshot.kueue), present_release(client, snapshot.kueue)
    if settings.kueue_install == "helm":
        if settings.kueue_checksum:
            problems.warn("gpufleet_kueue_checksum verifies only a manifest, so the chart is not verified.")
        release = _from_chart(settings, snapshot, history, present, problems)
    else:
        if settings.kueue_helm_values:
            problems.warn("gpufleet_kueue_helm_values has no effect unless gpufleet_kueue_install is helm.")
        release = load_release(settings, present, problems)
    return release and replace(release, history=history)


def read_release_objects(client: Client, snapshot: Snapshot, release: Release) -> None:
    """Add the objects of this release and the installed one that the listings by our label have missed."""
    learn_kinds(client, snapshot, release.objects)
    read_other_kinds(client, snapshot)
    kinds, history = snapshot.kinds, release.history
    wanted = [obj for obj in release.objects if obj["kind"] in kinds] if release.chart else [release.config_map]
    look_up(client, snapshot, [Ref.of(placed(obj, kinds, release.namespace)) for obj in wanted])
    release.recorded = read_recorded(client, snapshot, history) if history.records else []


def read_recorded(client: Client, snapshot: Snapshot, history: HelmHistory) -> list[Ref]:
    """Read what Helm has made, and return which objects that is."""
    learn_kinds(client, snapshot, history.objects)
    kinds = snapshot.kinds
    refs = {Ref.of(placed(obj, kinds, history.namespace)) for obj in history.objects if obj["kind"] in kinds}
    look_up(client, snapshot, refs)
    return sorted(ref for ref in refs if ref in snapshot.objects)


def read_other_kinds(client: Client, snapshot: Snapshot) -> None:
    """Read what an earlier manifest made of kinds that no listing covers, such as cert-manager's."""
    earlier = other_kinds(snapshot.kueue)
    learn_kinds(client, snapshot, earlier)
    for kind in (snapshot.kinds.get(obj["kind"]) for obj in earlier):
        if kind and snapshot.serves(kind):
            snapshot.objects.add(client.list_objects(kind, selector=OURS))


def _from_chart(
    settings: Settings, snapshot: Snapshot, history: HelmHistory, present: Version | None, problems: Problems
) -> Release | None:
    if any(error.startswith((CHART, "gpufleet_kueue_helm_")) for error in problems.errors):
        return None
    version = None
    if not names_its_version(settings.kueue_chart) and not (version := target_version(settings, present, problems)):
        return None
    if not (chart := find_chart(settings, settings.kueue_chart, CHART, str(version).removeprefix("v"), problems)):
        return None
    source = shown(chart.reference)
    try:
        base = chart_config(chart.default_values(), settings)
        # Its errors are reported once the rendered chart has named the release.
        config = controller_config(base, settings, version, history.namespace, Problems())
        values = helm_values(settings, config)
        objects = parse_objects(
            chart.render(history.name, history.namespace, values, snapshot.kubernetes, ["--no-hooks"])
        )
    except ValueError as error:
        problems.error(CHART, f"{source} {error}.")
        return None
    if not (release := release_of(objects, source, CHART, problems)):
        return None
    release.version = release.version or version
    return with_version(replace(release, chart=chart, values=values), settings, source, problems)
