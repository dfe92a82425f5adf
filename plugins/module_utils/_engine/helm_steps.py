"""Finds a chart, and plans the step that has Helm install or upgrade it."""

from __future__ import annotations

import os
import re
import shutil

from .._inventory.problems import Problems
from .._kube.client import Client
from .._kube.download import shown
from .._kube.helm.chart import Chart, is_single_version
from .._kube.helm.history import MARKER_VALUE, HelmHistory
from .._kube.manifest import with_namespace
from .._kube.objects import Obj, Ref, dig, digest, kind_of
from .._model.snapshot import Snapshot
from .changes import Change, Steps
from .execute import HelmCall
from .read import learn_kinds, look_up

# kubernetes.core joins both into a command line, which it splits again and in which it expands variables.
_PLAIN_PATH = re.compile(r"[\w@%+=:,./-]+")
_QUOTABLE = re.compile(r"[^-'$\s][^'$\n]*")


def find_chart(program: str, reference: str, path: str, version: str, problems: Problems) -> Chart | None:
    binary = shutil.which(os.path.expanduser(program))
    if not binary:
        cause = f"there is no program '{program}'. Install Helm 3, or give its path here."
        problems.error("gpufleet_kueue_helm_binary", cause)
    elif not _PLAIN_PATH.fullmatch(binary := os.path.abspath(binary)):
        problems.error("gpufleet_kueue_helm_binary", f"'{binary}' has a space or a special character. Move it.")
    elif not _QUOTABLE.fullmatch(reference):
        problems.error(path, "must not start with a dash, or hold a quote or a dollar sign.")
    else:
        return Chart(binary, reference, None if is_single_version(reference) else version)
    return None


def add_helm_call(
    steps: Steps,
    chart: Chart,
    history: HelmHistory,
    values: Obj,
    content: str,
    options: Obj,
    manifest: str | None = None,
) -> None:
    """Add the step, and the change that shows it.

    `content` is a digest of what the release is to hold. `options` are further ones of kubernetes.core.helm.
    """
    # kubernetes.core.helm acts only when a value differs.
    marker = {"manifest": content, "revision": history.revision + 1}
    arguments = {
        **options,
        "binary_path": chart.binary,
        "chart_ref": chart.reference,
        **({"chart_version": chart.version} if chart.version else {}),
        "release_name": history.name,
        "release_namespace": history.namespace,
        "release_values": {**values, MARKER_VALUE: marker},
    }
    steps.add(HelmCall(arguments, manifest))
    recorded = dig(history.values, MARKER_VALUE, "manifest") or digest(history.manifest)
    before = {"manifest": f"(digest {recorded})"} if history.records else None
    after = {"chart": shown(chart.reference), "manifest": f"(digest {content})"}
    steps.changes.append(Change("update" if before else "create", history.ref, before, after))


def read_recorded(client: Client, snapshot: Snapshot, history: HelmHistory) -> list[Ref]:
    """Read what Helm has made, and return which objects that is."""
    learn_kinds(client, snapshot, history.objects)
    kinds = snapshot.kinds
    refs = {Ref.of(with_namespace(obj, kinds, history.namespace)) for obj in history.objects if kind_of(obj) in kinds}
    look_up(client, snapshot, refs)
    return sorted(ref for ref in refs if ref in snapshot.objects)
