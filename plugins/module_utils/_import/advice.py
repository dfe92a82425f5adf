"""Chooses settings that keep adoption from disrupting a cluster, and notes what to check before it."""

from __future__ import annotations

from collections import defaultdict

from .._inventory.wording import join_truncated
from .._kube.kueue_api import is_stopped
from .._kube.objects import Objects, Ref, annotations_of, dig, is_ours, labels_of
from .._model.references import held_objects
from .findings import Findings

_BOOKKEEPING = ("kubectl.kubernetes.io/", "gpufleet/", "app.kubernetes.io/managed-by")
# Prefixes of the labels and annotations that deployment tools put on their objects.
_TOOLS = {"meta.helm.sh/": "Helm", "argocd.argoproj.io/": "Argo CD", "kustomize.toolkit.fluxcd.io/": "Flux"}


def keep_installed_kueue(findings: Findings) -> bool:
    if is_installed := bool(findings.live and "ClusterQueue" in findings.live.api.kinds):
        findings.settings["gpufleet_kueue_install"] = (
            "external",
            "Kueue is installed already. Without this, consent to adopt would also take over and restart it.",
        )
    return is_installed


def choose_settings(findings: Findings) -> None:
    if not keep_installed_kueue(findings):
        findings.notes.append(
            "If the cluster has Kueue already, add `gpufleet_kueue_install: external`. "
            "Otherwise consent to adopt also takes over that installation."
        )
    findings.settings["gpufleet_placement"] = ("quota", "No flavor gets a topology, even once you add teams.")
    if not (findings.live and findings.live.kueue.has_section("fairSharing")):
        findings.settings["gpufleet_fair_sharing"] = (False, "Turning it on changes how the cohorts preempt.")
    findings.settings["gpufleet_admission_mode"] = (
        "warn",
        "Work that is accepted today is still accepted. Change to deny once nobody gets warnings.",
    )


def advise(objects: Objects, findings: Findings) -> None:
    """Add notes on the imported objects. Each note appears once, and lists the objects that it applies to."""
    notes: dict[str, list[str]] = defaultdict(list)
    labelled = []
    for obj in objects:
        ref, keys = Ref.of(obj), [str(key) for key in (*labels_of(obj), *annotations_of(obj))]
        if any(not key.startswith((*_BOOKKEEPING, *_TOOLS)) for key in keys):
            labelled.append(str(ref))
        for tool in {tool for prefix, tool in _TOOLS.items() for key in keys if key.startswith(prefix)}:
            notes[f"{tool} manages these. Make it let go without deleting them"].append(str(ref))
        if is_ours(obj):
            notes["site.yml manages these already, so the inventory that made them may list them too"].append(str(ref))
        if is_stopped(obj):
            notes["These have a stopPolicy, and stay stopped until you set it to None in this file"].append(str(ref))
        if any(str(key).startswith("kaiwo/") for key in dig(obj, "spec", "nodeLabels") or {}):
            notes["These select labels under kaiwo/, which site.yml does not put on new nodes"].append(str(ref))
        needed = held_objects(obj)
        for missing in (other for other in needed if other not in objects and not findings.is_live(other)):
            notes["These are named but not imported, so they must exist before site.yml runs"].append(str(missing))
    findings.notes += [f"{text}: {join_truncated(dict.fromkeys(names), 10)}." for text, names in notes.items()]
    if labelled:
        findings.not_carried.append(
            f"The labels and annotations of {join_truncated(labelled)}. Adopted objects keep theirs."
        )
    if not objects.of("ClusterQueue"):
        findings.notes.append("No ClusterQueue was imported. Without teams, site.yml gives everything to one team.")
