"""How the action plugin `apply` hands a stage's steps to our module and to Helm's."""

from ansible_collections.gpufleet.kueue.plugins.action.apply import ActionModule
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.packing import pack, unpack


class Recording(ActionModule):
    def __init__(self, failing=None):
        self.calls, self.failing = [], failing

    def call(self, module, args):
        self.calls.append(len(unpack(args["_steps"])))
        return {}

    def _helm(self, args, step):
        self.calls.append(name := step["helm"]["release_name"])
        return {"failed": name == self.failing}


STEPS = pack([{"writes": []}, {"writes": []}, *({"helm": {"release_name": name}} for name in "ab"), {"writes": []}])


def test_adjacent_helm_steps_all_run():
    action = Recording()
    assert action._carry_out({}, "install", STEPS, 1) == {}
    assert action.calls == [2, "a", "b", 1]


def test_nothing_runs_after_a_failed_step():
    action = Recording(failing="a")
    assert action._carry_out({}, "install", STEPS, 1) == {"failed": True}
    assert action.calls == [2, "a"]
