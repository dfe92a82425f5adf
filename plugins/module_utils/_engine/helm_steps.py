"""Finds a chart, and plans the step that has Helm install or upgrade it."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace

from .._inventory.problems import Problems
from .._kube.client import Client
from .._kube.download import shown
from .._kube.helm.chart import Chart, is_single_version, major_version
from .._kube.helm.history import MARKER_VALUE, HelmHistory
from .._kube.manifest import with_namespace
from .._kube.objects import Ref, dig, digest, kind_of
from .._model.snapshot import Snapshot
from .changes import Change, Steps
from .helm_call import HelmCall
from .read import learn_kinds, look_up


def find_chart(program: str, reference: str, path: str, version: str, problems: Problems) -> Chart | None:
    advice = "Install Helm 3 or 4, or give its path here."
    if not (binary := shutil.which(os.path.expanduser(program))):
        problems.error("gpufleet_kueue_helm_binary", f"there is no program '{program}'. {advice}")
    elif (helm := major_version(binary)) not in (3, 4):
        found = f"is Helm {helm}" if helm else "does not answer `version --short` as Helm does"
        problems.error("gpufleet_kueue_helm_binary", f"'{program}' {found}. {advice}")
    elif reference.startswith("-"):
        problems.error(path, "must not start with a dash.")
    else:
        return Chart(os.path.abspath(binary), reference, None if is_single_version(reference) else version, helm)
    return None


def add_helm_call(steps: Steps, call: HelmCall, history: HelmHistory, content: str) -> None:
    """Add the step, and the change that shows it. `content` is a digest of what the release is to hold."""
    steps.add(replace(call, values={**call.values, MARKER_VALUE: {"manifest": content}}))
    recorded = dig(history.values, MARKER_VALUE, "manifest") or digest(history.manifest)
    before = {"manifest": f"(digest {recorded})"} if history.records else None
    after = {"chart": shown(call.chart.reference), "manifest": f"(digest {content})"}
    steps.changes.append(Change("update" if before else "create", history.ref, before, after))


def read_recorded(client: Client, snapshot: Snapshot, history: HelmHistory) -> list[Ref]:
    """Read what Helm has made, and return which objects that is."""
    learn_kinds(client, snapshot, history.objects)
    kinds = snapshot.kinds
    refs = {Ref.of(with_namespace(obj, kinds, history.namespace)) for obj in history.objects if kind_of(obj) in kinds}
    look_up(client, snapshot, refs)
    return sorted(ref for ref in refs if ref in snapshot.objects)
