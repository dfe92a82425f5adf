"""The interface of a stage, and what its functions are given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from .._inventory.fields import Option
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.kinds import KindInfo
from .._kube.objects import Obj, Objects
from .changes import Steps
from .comparison import Comparison
from .context import Context
from .desired import Desired, prunable_objects
from .ordering import by_kind_order
from .stage_reader import StageReader

Facts = TypeVar("Facts")
Planned = TypeVar("Planned", bound=Desired)


def _nothing(*arguments: Any) -> None:
    return None


@dataclass(frozen=True)
class StageDefinition(Generic[Facts, Planned]):
    """One stage of site.yml. Its name is also its role, its tag and the value of its label gpufleet/stage."""

    name: str
    # Pure. It sees the cluster's objects as the earlier stages leave them, and reports errors to the context.
    plan: Callable[[Context, Facts, Objects], Planned]

    # Its own variables, without their prefix, and the dataclass that takes their values and holds their defaults.
    variables: Mapping[str, Option] = field(default_factory=dict)
    settings: type | None = None
    # The keys that it adds to an entry of gpufleet_pools.
    pool_options: Mapping[str, Option] = field(default_factory=dict)
    # The other variables that change what it does, for its role's documentation.
    shared_variables: Sequence[str] = ()

    # The kinds that it writes and prunes.
    kinds: Sequence[KindInfo] = ()
    # Reads more, and returns what only this stage needs. By default, our objects of its kinds are listed.
    read: Callable[[StageReader], Facts] | None = None
    # Orders the writes and waits, and returns them with their risks. It may list running work.
    steps: Callable[[Comparison, Facts, Planned], Steps] = by_kind_order
    # The same two for an uninstall. By default, all that the stage has made is deleted.
    plan_removal: Callable[[Context, Facts, Objects], Desired] | None = None
    removal_steps: Callable[[Comparison, Facts, Any], Steps] = by_kind_order

    # Whether site.yml skips its role while it has no objects.
    optional: bool = False
    # Whether it needs the nodes and their pools.
    uses_pools: bool = True
    # Whether it makes queues, which outdates the limits that the policies hold.
    makes_queues: bool = False

    # The functions below are called for every stage, whether or not it is in the run.
    # Checks what spans several variables, and returns the settings with derived values filled in.
    complete_settings: Callable[[Settings, Problems], Settings] = lambda settings, problems: settings
    # Lists objects that other stages plan by.
    observe: Callable[[StageReader], None] = _nothing
    # What it needs in Kueue's Configuration. gpufleet_kueue_config is merged over it.
    kueue_config: Callable[[Settings], Obj | None] = _nothing

    def for_uninstall(self) -> StageDefinition[Facts, Any]:
        def prune_everything(context: Context, facts: Facts, objects: Objects) -> Desired:
            return Desired(pruned=prunable_objects(objects, [], self.name))

        plan: Any = self.plan_removal or prune_everything
        return replace(self, plan=plan, steps=self.removal_steps)


Stages = Sequence[StageDefinition[Any, Any]]


def needs_pools(running: Stages) -> bool:
    """Tell whether a run needs the pools. A run without any stage only shows them."""
    return not running or any(stage.uses_pools for stage in running)
