"""What a stage's `read` is given."""

from __future__ import annotations

from collections.abc import Collection

from .._cluster.reader import Reader
from .._cluster.running_work import RunningWork
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.client import Client
from .._kube.objects import Obj


class StageReader(Reader):
    """A reader that knows the run. Its cluster has Kueue, the queues and the namespaces, but may lack the nodes."""

    def __init__(
        self, client: Client, settings: Settings, stages: Collection[str], problems: Problems, uninstalling: bool
    ) -> None:
        super().__init__(client)
        self.settings, self.stages, self.problems, self.uninstalling = settings, stages, problems, uninstalling
        self.work = RunningWork(self)
        # What the run needs in Kueue's Configuration, as far as that is known without the nodes.
        self.kueue_config: Obj = {}
