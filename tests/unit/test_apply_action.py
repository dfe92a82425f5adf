"""How the action plugin `apply` hands a stage's steps to our module and to Helm's."""

from ansible_collections.gpufleet.kueue.plugins.action.apply import ActionModule
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.encoding import module_calls
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import HelmCall, Writes
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.packing import unpack


class Recording(ActionModule):
    def __init__(self, failing=None):
        self.calls, self.failing = [], failing

    def call(self, module, args):
        self.calls.append(len(unpack(args["_steps"])))
        return {}

    def _helm(self, args, step):
        self.calls.append(name := unpack(step["helm"])["release_name"])
        return {"failed": name == self.failing}


CALLS = module_calls([Writes([]), Writes([]), *(HelmCall({"release_name": name}) for name in "ab"), Writes([])])


def test_adjacent_helm_steps_all_run():
    action = Recording()
    assert action._make_calls({}, "install", CALLS, 1) == {}
    assert action.calls == [2, "a", "b", 1]


def test_nothing_runs_after_a_failed_step():
    action = Recording(failing="a")
    assert action._make_calls({}, "install", CALLS, 1) == {"failed": True}
    assert action.calls == [2, "a"]
