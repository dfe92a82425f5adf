"""Gives the module `migrate_storage` the host's credentials."""

from __future__ import annotations

from ..plugin_utils._action import ClusterAction


class ActionModule(ClusterAction):
    pass
