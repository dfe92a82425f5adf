"""Finds a chart, and plans the step that has Helm install or upgrade it."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace

from .._cluster.reader import Reader
from .._inventory.problems import Problems
from .._kube.download import shown
from .._kube.helm.chart import Chart, is_single_version, major_version
from .._kube.helm.history import MARKER_VALUE, HelmHistory
from .._kube.manifest import with_namespace
from .._kube.objects import Ref, dig, digest, kind_of
from .changes import Change, Steps
from .helm_call import HelmCall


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


def read_recorded(reader: Reader, history: HelmHistory) -> list[Ref]:
    """Read what Helm has made, and return which objects that is."""
    reader.learn_kinds(history.objects)
    kinds = reader.cluster.kinds
    refs = {Ref.of(with_namespace(obj, kinds, history.namespace)) for obj in history.objects if kind_of(obj) in kinds}
    reader.look_up(refs)
    return sorted(ref for ref in refs if ref in reader.cluster.objects)
