"""The cut of the code: which way imports point, what `apply` ships, and what a new stage needs."""

import ast
import re
from dataclasses import dataclass
from functools import cache

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.desired import Desired, prunable_objects
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.encoding import pack_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import Step
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.stage import StageDefinition
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.writes import Write
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.fields import Boolean, Option
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KindInfo
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import new_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal, plan_run
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.release_workloads import ReleaseWorkloads
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES, STAGES
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.step_types import STEP_TYPES, unpack_steps

from tests.support.memory_cluster import MemoryCluster, crd
from tools.driver.ansible import ROOT

PLUGINS = ROOT / "plugins"
UTILS = PLUGINS / "module_utils"
# A file may import from its own layer and from those before it.
LAYERS = [
    "_kube",
    "_inventory",
    "_model",
    "_metrics",
    "_cluster",
    "_idle",
    "_policy",
    "_engine",
    "_guards",
    "_multikueue",
    *(f"_stages/{name}" for name in STAGE_NAMES),
    "_stages",
    "_run",
    "_insight",
    "_simulate",
    "_objects",
    "_import",
    "_access",
    "_kubectl",
]


@cache
def imported_by(path):
    """The collection's files that a file imports."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            candidates = [base.with_suffix(".py"), *(base / f"{alias.name}.py" for alias in node.names)]
            found |= {candidate for candidate in candidates if candidate.is_file()}
    return found


def shipped_with(path):
    seen, waiting = set(), [path]
    while waiting:
        new = imported_by(waiting.pop()) - seen
        seen |= new
        waiting += new
    return {str(each.relative_to(PLUGINS)).removeprefix("module_utils/") for each in seen}


def layer_of(path):
    name = str(path.relative_to(UTILS))
    return next(index for index, layer in enumerate(LAYERS) if name.startswith(f"{layer}/"))


def test_imports_point_one_way():
    pairs = [(path, other) for path in UTILS.rglob("*.py") for other in imported_by(path)]
    assert len(pairs) > 500
    assert [
        f"{path.relative_to(UTILS)} > {other.relative_to(UTILS)}"
        for path, other in pairs
        if layer_of(other) > layer_of(path)
    ] == []


def test_no_file_is_in_a_circle_of_imports():
    """Imports that only the type checker makes count too."""
    files = {path: str(path.relative_to(UTILS)) for path in UTILS.rglob("*.py")}
    assert [name for path, name in files.items() if name in shipped_with(path)] == []


def test_the_model_talks_to_no_cluster():
    talking = [path.name for path in (UTILS / "_model").rglob("*.py") if "_kube/client.py" in shipped_with(path)]
    assert talking == []


def test_apply_ships_no_planner():
    shipped = shipped_with(PLUGINS / "modules/apply.py")
    assert "_engine/execute.py" in shipped
    planning = (
        r"/(plan|planning|pipeline|stage|registry|context|comparer|fleet|division|variables|settings)\.py|discovery/"
    )
    assert [name for name in shipped if re.search(planning, name)] == []


def test_planning_in_place_packs_all_that_the_planner_needs_of_ansible():
    def of_ansible(module):
        files = [PLUGINS / "modules" / module, *(UTILS / name for name in shipped_with(PLUGINS / "modules" / module))]
        text = "".join(path.read_text() for path in files).replace("module_utils import ", "module_utils.")
        return set(re.findall(r"^from (ansible\S+)", text, re.MULTILINE))

    assert of_ansible("plan_in_place.py") == of_ansible("plan.py")
    assert len(shipped_with(PLUGINS / "modules/plan_in_place.py")) < 20


def test_the_kubectl_plugin_needs_no_ansible():
    files = {UTILS / name for path in (UTILS / "_kubectl").glob("*.py") for name in shipped_with(path)}
    assert [path for path in files if re.search("^ *(from|import) ansible", path.read_text(), re.MULTILINE)] == []


def test_actions_do_not_load_the_kubernetes_library():
    """Each task would pay for it, even one that has nothing to do."""
    for name in ("apply", "plan"):
        assert "_kube/client.py" not in shipped_with(PLUGINS / f"action/{name}.py")


@pytest.mark.parametrize(("stage", "pattern"), [("kai", "kai(?!wo)"), ("autoscaling", "karpenter")])
def test_a_product_is_mostly_named_in_its_own_folder(stage, pattern):
    files = [
        path
        for path in (*PLUGINS.rglob("*.py"), *(ROOT / "playbooks").rglob("*.yml"))
        if UTILS / "_stages" / stage not in path.parents
    ]
    naming = [str(path.relative_to(ROOT)) for path in files if re.search(pattern, path.read_text(), re.IGNORECASE)]
    assert 0 < len(naming) <= 28, naming


def test_site_runs_the_stages_in_the_order_of_the_registry():
    play = yaml.safe_load((ROOT / "playbooks/site.yml").read_text())[-1]
    assert play["vars"]["__gpufleet_all_stages"] == list(STAGE_NAMES)
    roles = [(role["role"], role["tags"], "when" in role) for role in play["roles"]]
    assert roles == [(f"gpufleet.kueue.{stage.name}", [stage.name], stage.optional) for stage in STAGES]


def test_every_type_of_step_reaches_the_module_apply():
    def below(base):
        return {each for child in base.__subclasses__() for each in (below(child) or {child})}

    # The module `uninstall` plans and runs its steps in one process.
    assert (below(Step) | below(Write)) - set(STEP_TYPES) == {ReleaseWorkloads}


@dataclass(frozen=True)
class DashboardSettings:
    dashboards: bool = False


DASHBOARD = KindInfo("Dashboard", "example.com/v1", "dashboards", readiness="ready")


def plan_dashboards(context, facts, objects):
    names = objects.names("ClusterQueue") if context.settings.of(DashboardSettings).dashboards else ()
    wanted = [new_object(DASHBOARD, name) for name in names]
    return Desired(wanted, pruned=prunable_objects(objects, wanted, "dashboards"))


DASHBOARDS = StageDefinition(
    name="dashboards",
    variables={"dashboards": Option(Boolean(), "A dashboard for each queue.")},
    settings=DashboardSettings,
    kinds=[DASHBOARD],
    plan=plan_dashboards,
    kueue_config=lambda settings: {
        "metrics": {"enableClusterQueueResources": settings.of(DashboardSettings).dashboards}
    },
)


def test_a_new_stage_needs_only_its_definition(tmp_path):
    cluster, stages = MemoryCluster(tmp_path), (*STAGES, DASHBOARDS)
    cluster.api.add([crd("example.com/v1", "Dashboard")])

    def converge(*teams):
        variables = {**cluster.base, "gpufleet_teams": list(teams), "gpufleet_dashboards": "yes"}
        _, planned = plan_run(variables, [stage.name for stage in stages], lambda: cluster.api, Problems(), stages)
        cluster.run(step for steps in planned.values() for step in unpack_steps(pack_steps(steps.ordered)))
        return list(map(str, planned["dashboards"].changes))

    assert converge("a", "b") == ["create Dashboard a", "create Dashboard b"]
    assert "enableClusterQueueResources: true" in str(cluster.api.find("ConfigMap", "kueue-manager-config")["data"])
    assert converge("a", "b") == []
    assert converge("a") == ["delete Dashboard b"]
    cluster.run(plan_removal(cluster.base, lambda: cluster.api, Problems(), stages)[1].ordered)
    assert cluster.api.of("Dashboard") == cluster.api.of("ClusterQueue") == []


def test_the_apply_account_may_write_every_stages_kinds():
    roles = yaml.safe_load_all((ROOT / "awx/rbac/apply.yaml").read_text())
    rules = [rule for role in roles for rule in role.get("rules", []) if {"create", "patch"} <= set(rule["verbs"])]
    granted = {(group, plural) for rule in rules for group in rule["apiGroups"] for plural in rule["resources"]}
    assert {(kind.group, kind.plural) for stage in STAGES for kind in stage.kinds} - granted == set()
