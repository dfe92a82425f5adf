"""What KAI's Helm chart would install."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._kube.helm.chart import Chart
from ..._kube.objects import Obj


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
