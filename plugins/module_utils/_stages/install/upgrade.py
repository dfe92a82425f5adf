"""Changes of release that would break the cluster, each with the steps that get there safely."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._cluster.installation import crd_release
from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.kinds import CRD, KUEUE_GROUP
from ..._kube.objects import Obj, Objects, Ref, dig
from ..._kube.version import Version
from ..._model.releases import CONVERSION_WEBHOOK, ONLY_V1BETA2, PINNED_KUEUE
from .release import Release
from .variables import InstallSettings


def storage_version(crd: Obj) -> str:
    return str(next((version["name"] for version in crd["spec"]["versions"] if version.get("storage")), ""))


def stored_versions(crd: Obj) -> list[str]:
    return list(dig(crd, "status", "storedVersions") or [storage_version(crd)])


def needs_new_controller(live: Obj | None, wanted: Obj) -> bool:
    """Tell whether the new CRD makes stored objects unreadable until the new controller converts them."""
    converts = dig(wanted, "spec", "conversion", "strategy") == "Webhook"
    return bool(live and converts and storage_version(wanted) not in _versions(live))


def check_upgrade(context: Context, release: Release) -> None:
    live, target = context.cluster.objects, release.version
    pairs = [(old, new) for new in release.objects if new["kind"] == CRD and (old := live.get(Ref.of(new)))]
    current = _newest_present(context)
    older = bool(current and target and _is_older(target, current))
    if older or any(storage_version(new) < storage_version(old) for old, new in pairs):
        _refuse_downgrade(context, release, current if older else None)
        return
    lost = {
        old["metadata"]["name"]: gone
        for old, new in pairs
        if (gone := sorted(set(stored_versions(old)) - _readable(new, target)))
    }
    unconverted = bool(release.chart) and any(needs_new_controller(old, new) for old, new in pairs)
    if not (lost or unconverted):
        return

    alpha = sorted(name for name, versions in lost.items() if "v1alpha1" in versions)
    beta = [old for old, _ in pairs if set(lost.get(old["metadata"]["name"], ())) - {"v1alpha1"}]
    stops = [f"a {CONVERSION_WEBHOOK.since} release"] if unconverted else []
    if any(storage_version(old) != "v1beta2" for old in beta):
        stops.append(str(PINNED_KUEUE))
    steps = _alpha_steps(alpha, live) + [f"Run site.yml with {stop}." for stop in stops]
    if beta:
        steps.append("Run the playbook gpufleet.kueue.migrate_storage.")
    steps.append(f"Run site.yml with {target or 'this release'}.")
    if alpha:
        steps.append(
            "Restore the saved objects that site.yml did not make, with apiVersion v1beta2 (v1beta1 before 0.15) "
            "and a Cohort's `parent` as `parentName`."
        )
    cause = _stored_as(lost) if lost else "Helm would change the stored API version before a controller can convert it"
    _refuse(
        context, release, f"cannot go from {current or 'these CRDs'} to {target or 'it'} in one step: {cause}", steps
    )


def _newest_present(context: Context) -> Version | None:
    """Return the newest version among Kueue's controller and CRDs.

    The CRDs may be ahead of the controller after an interrupted upgrade, and outlive it after an uninstall.
    """
    installed = context.cluster.installation
    crds = [crd for crd in context.cluster.objects.of(CRD) if crd["spec"]["group"] == KUEUE_GROUP]
    versions = [installed.version if installed else None, *map(crd_release, crds)]
    return max(filter(None, versions), key=lambda version: (version.series, version.patch or 0), default=None)


def _is_older(version: Version, other: Version) -> bool:
    return not version.same_as(other) and (version.series, version.patch or 0) < (other.series, other.patch or 0)


def _versions(crd: Obj) -> set[str]:
    return {version["name"] for version in crd["spec"]["versions"] if version.get("served")}


def _readable(crd: Obj, release: Version | None) -> set[str]:
    dropped = ONLY_V1BETA2.is_in(release) and crd["spec"]["group"] == KUEUE_GROUP
    return _versions(crd) - ({"v1beta1"} if dropped else set())


def _stored_as(lost: Mapping[str, list[str]]) -> str:
    versions = sorted({version for gone in lost.values() for version in gone})
    plurals = join_truncated(sorted(name.partition(".")[0] for name in lost))
    return f"{plurals} may be stored as {' or '.join(versions)}, which that release does not read"


def _alpha_steps(names: list[str], live: Objects) -> list[str]:
    if not names:
        return []
    steps = [
        f"Save the objects: kubectl get {','.join(names)} -o yaml > saved.yaml",
        f"Delete their CRDs, even if unused: kubectl delete crd --wait=false {' '.join(names)}",
    ]
    if live.of("Topology") and f"topologies.{KUEUE_GROUP}" in names:
        steps.append("Clear each Topology's finalizers, as the notes of Kueue 0.14 say.")
    return steps


def _refuse_downgrade(context: Context, release: Release, current: Version | None) -> None:
    target = release.version or "this release"
    steps = [
        "Let the jobs end, and save the Kueue objects that site.yml did not make.",
        "Run the playbook gpufleet.kueue.uninstall with gpufleet_kueue_delete_crds=true.",
        f"Run site.yml with {target}.",
    ]
    present = current or "the CRDs of a later release"
    cause = f"{target} would be a downgrade from {present}, which can lose stored fields. Ask for no older release"
    _refuse(context, release, cause, steps, "Or, to go back")


def _refuse(context: Context, release: Release, cause: str, steps: Iterable[str], lead: str = "Steps") -> None:
    source = "gpufleet_kueue_chart" if release.chart else "gpufleet_kueue_manifest"
    path = "gpufleet_kueue_version" if context.settings.of(InstallSettings).kueue_version else source
    listed = "".join(f"\n  {number}. {step}" for number, step in enumerate(steps, 1))
    context.problems.error(path, f"{cause}. {lead}:{listed}")
