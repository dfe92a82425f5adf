"""What the stages of one run want."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .._inventory.problems import Risk
from .._kube.objects import Obj, Objects
from .._model.division import Division
from .._model.fleet import Fleet
from .context import Context
from .desired import Desired


@dataclass(frozen=True)
class Plan:
    context: Context
    # By stage, in the order of the run.
    desired: Mapping[str, Desired]
    # The cluster's objects once all those stages have run.
    after: Objects
    # The stages whose roles site.yml runs. Only these may have steps.
    active_stages: Sequence[str]
    # None when no stage of the run uses the pools.
    fleet: Fleet | None
    # The risks that show without comparing any object.
    risks: Sequence[Risk] = ()
    # As the module `plan` returns them.
    jobs_at_risk: Sequence[Obj] = ()
    # On a MultiKueue worker: what its manager's plan needs to know of it.
    offer: Obj | None = None

    @cached_property
    def divisions(self) -> dict[str, Division]:
        """How the stages have divided the pools."""
        return dict(sorted(item for desired in self.desired.values() for item in desired.divisions.items()))
