"""The stage `autoscaling`: what Karpenter and Exostellar need to grow the pools."""

from __future__ import annotations

from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING
from .checks import complete_autoscaling_settings
from .kinds import KARPENTER_KINDS
from .plan import plan_autoscaling
from .read import read_autoscalers
from .steps import autoscaling_steps
from .variables import AUTOSCALING_POOL_OPTIONS, AUTOSCALING_VARIABLES, AutoscalingSettings

AUTOSCALING = StageDefinition(
    name="autoscaling",
    variables=AUTOSCALING_VARIABLES,
    settings=AutoscalingSettings,
    pool_options=AUTOSCALING_POOL_OPTIONS,
    shared_variables=POOLING,
    # Exostellar's kinds are missing, as only a cluster can tell their plurals and scope.
    kinds=KARPENTER_KINDS,
    read=read_autoscalers,
    plan=plan_autoscaling,
    steps=autoscaling_steps,
    removal_steps=autoscaling_steps,
    optional=True,
    complete_settings=complete_autoscaling_settings,
)
