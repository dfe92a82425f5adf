"""The stage `install`: Kueue's controller, from a manifest or a chart."""

from __future__ import annotations

from ..._engine.stage import StageDefinition
from ..._inventory.variables import QUEUE_LISTS
from .plan import plan_install
from .read import LISTED_KINDS, read_install
from .removal import plan_kueue_removal
from .removal_steps import kueue_removal_steps
from .steps import install_steps
from .variables import INSTALL_VARIABLES, InstallSettings

INSTALL = StageDefinition(
    name="install",
    variables=INSTALL_VARIABLES,
    settings=InstallSettings,
    shared_variables=(*QUEUE_LISTS, "placement", "start_timeout", "fair_sharing", "dra", "workers", "alerts"),
    kinds=LISTED_KINDS,
    read=read_install,
    plan=plan_install,
    steps=install_steps,
    plan_removal=plan_kueue_removal,
    removal_steps=kueue_removal_steps,
    uses_pools=False,
)
