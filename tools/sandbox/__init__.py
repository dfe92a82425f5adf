"""A real Kubernetes control plane and the real Kueue, as processes on loopback. See docs/sandbox.md."""

from . import fleet, instances, programs
from .api import Api, ApiError
from .audit import AuditEvent
from .box import Sandbox
from .errors import SandboxError
from .karpenter import NODE_CLASS
from .settings import LIGHT_CONTROLLERS
from .waiting import wait_for

__all__ = [
    "LIGHT_CONTROLLERS",
    "NODE_CLASS",
    "Api",
    "ApiError",
    "AuditEvent",
    "Sandbox",
    "SandboxError",
    "fleet",
    "instances",
    "programs",
    "wait_for",
]
