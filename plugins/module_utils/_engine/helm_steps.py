"""The step that has Helm install or upgrade the release, and what must precede it."""

from __future__ import annotations

import json
from collections.abc import Iterable

from .._kube.download import shown
from .._kube.helm.chart import Chart
from .._kube.helm.history import MARKER_VALUE, HelmHistory
from .._kube.objects import Obj, Ref, annotations_of, dig, digest
from .._stages.install.helm import HELM_LABEL, KEEP, is_in_release, ownership
from .changes import Change, Stage
from .comparer import Comparer
from .context import HelmPlan


def manifest_text(objects: Iterable[Obj]) -> str:
    """JSON, because Helm and PyYAML disagree on what plain words such as `y` mean."""
    return "".join(f"---\n{json.dumps(obj, indent=1, sort_keys=True)}\n" for obj in objects)


def is_recorded(helm: HelmPlan) -> bool:
    """Whether Helm's last revision is the wanted one, so that any difference is a hand edit."""
    history = helm.history
    return history.is_ours and history.is_deployed and history.manifest == manifest_text(helm.objects)


def add_helm_step(stage: Stage, helm: HelmPlan, comparer: Comparer) -> None:
    history, manifest = helm.history, manifest_text(helm.objects)
    # Helm refuses to go on after a run that was killed, until the record of that run is gone.
    stage.write(map(comparer.deleting, history.unfinished), shown=False)
    stage.write(_preparations(helm, comparer), shown=False)
    add_helm_call(stage, helm.chart, history, helm.values, digest(manifest), {})
    stage.steps[-1]["manifest"] = manifest


def add_helm_call(stage: Stage, chart: Chart, history: HelmHistory, values: Obj, content: str, options: Obj) -> None:
    """`content` is a digest of what the release is to hold. `options` are further ones of kubernetes.core.helm."""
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
    stage.steps.append({"helm": arguments})
    recorded = dig(history.values, MARKER_VALUE, "manifest") or digest(history.manifest)
    before = {"manifest": f"(digest {recorded})"} if history.records else None
    after = {"chart": shown(chart.reference), "manifest": f"(digest {content})"}
    stage.changes.append(Change("update" if before else "create", history.ref, before, after, {}))


def _preparations(helm: HelmPlan, comparer: Comparer) -> Iterable[Change]:
    """Helm takes over only what is marked as its own, and would delete a CRD that the new chart lacks."""
    wanted = {Ref.of(obj) for obj in helm.objects}
    for live in comparer.live:
        ref, marks = Ref.of(live), {}
        if ref in wanted and not is_in_release(live, helm.history):
            marks = {"labels": HELM_LABEL, "annotations": ownership(helm.history)}
        elif ref not in wanted and ref.kind == "CustomResourceDefinition":
            unprotected = is_in_release(live, helm.history) and not KEEP.items() <= annotations_of(live).items()
            marks = {"annotations": KEEP} if unprotected else {}
        if marks:
            yield Change("update", ref, None, None, {"op": "mark", "path": comparer.path(ref), **marks})
