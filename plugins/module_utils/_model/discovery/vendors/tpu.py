"""Google TPUs. The topology is that of the whole slice, and jobs are written for one."""

from __future__ import annotations

from ..text import slug
from ..vendor import Reading, Vendor, View

_MODEL, _TOPOLOGY = "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"


def _read(view: View) -> Reading:
    model, topology = slug(view.labels.get(_MODEL)), slug(view.labels.get(_TOPOLOGY))
    return Reading(
        model=model or None,
        physical=view.units.get("google.com/tpu"),
        suffixes=[topology],
        facts={"model": model, "topology": topology},
    )


TPU = Vendor(
    name="google",
    title="TPU",
    generic_model="tpu",
    resource_pattern="google[.]com/tpu",
    read=_read,
    model_keys=(_MODEL, _TOPOLOGY),
    markers=frozenset({_MODEL}),
    dra_driver="tpu.google.com",
    plugin_resource="google.com/tpu",
)
