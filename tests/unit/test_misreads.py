"""Input as people type and save it gives the clean result, or an error that names the cause."""

import json
import tracemalloc

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.importing import import_inventory
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.wording import nearest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube import yaml_text
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.plugin_utils._variables import collect

from tests.support.planning import Planned
from tools.sandbox import fleet

POOL = "gpufleet_pools: [{name: h100, selector: nvidia.com/gpu.family=hopper, %s}]\n"


def planned(text):
    variables = yaml.safe_load(text if "gpufleet_pools" in text else POOL % "taint: false" + text)
    return Planned(variables, [fleet.h100("h100-1")])


def team(keys):
    return f"gpufleet_teams: [{{name: a, {keys}}}]"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (team("quota: {h100:8}"), "quota.h100:8: unknown key. Put a space after the colon: `h100: 8`."),
        (team("quota: h100:8"), "Put a space after the colon"),
        (team("share:2"), "`share: 2`"),
        (team("borrow: {h100:8}"), "`h100: 8`"),
        (team("spec: {stopPolicy:Hold}"), "`stopPolicy: Hold`"),
        (POOL % "reserve: {cpu:2}", "`cpu: 2`"),
        (POOL % "labels: {tier:gold}", "`tier: gold`"),
        ("gpufleet_exclude_nodes: {tier:gold}", "`tier: gold`"),
        (team("quota: {h10O0: }"), "quota.h10O0: unknown pool."),
        (team("lend: {nope: }"), "lend.nope: unknown pool."),
        (team("quota: {h100: {nvidia.com/gpus: }}"), "Did you mean 'nvidia.com/gpu'?"),
        (team("limits: {objects: {jobz: }}"), "Did you mean 'jobs'?"),
        (team("limits: {default_requests: {memroy: }}"), "Did you mean 'memory'?"),
        (POOL % "reserve: {memroy: }", "Did you mean 'memory'?"),
        (POOL % "reserve: {nvidia.com/gpu: 9}", "is more than any node has, which is at most 8."),
        (team("members: {users: 'alice, bob'}"), "would be one name. Write a list, as in [alice, bob]."),
        (team("members: {groups: 'ml;ops'}"), "would be one name"),
        (team(f"limits: {{objects: {{{'a' * 60}.io.co: 1}}}}"), "has 66 characters"),
        (f"gpufleet_admission_exempt_users: {[f'{n:040}' for n in range(3000)]}", "a policy has room for 99,900"),
        (team("workload_defaults: {env: {HCA: mlx5_0,mlx5_1}}"), "If this belongs to it, write 'mlx5_0,mlx5_1'."),
        (team("workload_defaults: {env: {name: A, value: b}}"), "Write {A: 'b'}."),
        (team("workload_defaults: {env: [{name: A, value: b}]}"), "Write {A: 'b'}."),
        (POOL % "labels: {tier: gold,silver}", "labels.silver: has no value."),
        ("gpufleet_exclude_nodes: {zone: a,b}", "For several values, write a list"),
        ("gpufleet_priority_classes: [{name: a, value: 1, description: fast, small}]", "write 'fast,small'"),
        (team("max_runtime: 1M"), "could be minutes or months"),
        (team("budget: {gpu_hours: {h100: 40,000}}"), "at the comma after 40. Write a number without commas"),
        (team("budget: {gpu_hours: {h100: '40,000'}}"), "Leave out the comma, as in 40000."),
        (team("share: 2,50"), "at the comma after 2."),
        (team("share: '2,50'"), "Decimals take a point, as in 2.50."),
        (POOL % "reserve: {memory: '1,5Gi'}", "Decimals take a point, as in 1.5Gi."),
        (team("quota: {h100: 0}, borrow: false"), "the queue a can admit no job, as it gets no quota"),
        (team("queues: [{name: b, borrow: false}]"), "the queue a.b can admit no job"),
        (team("queues: [{name: b, preemptible: false, quota: {h100: 10%}}]"), "10% of h100 rounds down to nothing"),
        ("gpufleet_teams: [{name: a, quota: {h100: 8}}, {name: b, share: 2}]", "[1].share: gets no GPU"),
        (team("share: 1") + "\ngpufleet_departments: [lab]", "has no team, but would take a share"),
        ("gpufleet_accelerators: [gpu]", "is not a resource name"),
        ("gpufleet_accelerators: ['*/*']", "every maker's"),
        ("gpufleet_accelerators: ['acme.com/(a|b)']", "only * works"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_slip_is_an_error(text, error):
    assert error in planned(text).errors


@pytest.mark.parametrize(
    "text",
    [
        team("quota: {h100: }"),
        team("workload_defaults: {env: {HCA: 'mlx5_0,mlx5_1', EMPTY: ''}}"),
        POOL % "labels: {tier: gold, node-role.kubernetes.io/gpu: }",
        team("quota: {h100: 8}, queues: [{name: b, quota: {h100: 8}}], borrow: false"),
        f"gpufleet_teams: {[{'name': f't{n}', 'share': 1} for n in range(9)]}",
        team("members: {users: 'CN=alice,OU=ml', groups: ['Doe, John', 'oidc:ml']}"),
        POOL % "reserve: {nvidia.com/gpu: 8, cpu: }",
    ],
)
def test_what_only_looks_like_one_is_not(text):
    assert planned(text).errors == ""


def test_the_text_null_is_no_value():
    given = {"gpufleet_teams": "null", "gpufleet_prometheus_password": "null"}
    assert collect(given, given, None) == {**given, "gpufleet_teams": None}


@pytest.mark.parametrize(
    ("typed", "known", "meant"),
    [
        ("qouta", "quota queues", "quota"),
        ("borrowWeight", "borrow borrow_weight", "borrow_weight"),
        ("a100", "h100 nvidia-a100-sxm4-80gb", "nvidia-a100-sxm4-80gb"),
        ("h10", "h100 cpu", "h100"),
        ("a100", "h100 cpu", None),
        ("gpufleet_colour", "gpufleet_cohorts gpufleet_pools gpufleet_allow", None),
        ("priority", "preemptible pod_security", None),
        ("weight", "wait", None),
        ("gpu", "cpu", None),
        ("nvidia-a100", "nvidia-h100", None),
        ("l40", "l4", None),
    ],
)
def test_a_suggestion_is_like_what_was_typed(typed, known, meant):
    assert nearest(typed, known.split()) == meant


CLASSES = [
    {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "WorkloadPriorityClass",
        "metadata": {"name": name},
        "value": 1,
        "description": "\U0001f680",
    }
    for name in "ab"
]
AS_YAML = yaml.safe_dump_all(CLASSES, allow_unicode=True)
AS_JSON = json.dumps({"apiVersion": "v1", "kind": "List", "items": CLASSES})


def imported(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return import_inventory([str(folder)], None, Problems())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", AS_YAML.replace("\n", "\r\n").encode("utf-16")),
        ("a.yaml", AS_YAML.encode("utf-8-sig")),
        ("a.json", AS_JSON),
        ("a.json", AS_JSON.replace("/", "\\/").encode("utf-16")),
    ],
    ids=["PowerShell", "Notepad", "escaped emoji", "escaped slashes"],
)
def test_a_file_as_it_is_saved_gives_the_clean_result(tmp_path, name, content):
    classes = yaml.safe_load(imported(tmp_path, name, content)["content"])["gpufleet_priority_classes"]
    assert classes == [{"name": name, "value": 1, "description": "\U0001f680"} for name in "ab"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", AS_YAML.replace("---\n", ""), "at line 7 has the key 'apiVersion' twice .* put a line `---`"),
        ("a.yaml", AS_YAML.replace("---\n", "").encode("utf-16"), "twice"),
        ("a.yaml", AS_YAML.encode("utf-16-le"), "is not valid YAML"),
        ("a.yaml", AS_YAML.replace("kind:", "Kind:", 1), "'a' with the key `Kind`. Write `kind`"),
        ("a.yaml", AS_YAML.replace("kind:", "type:", 1), "without a `kind`"),
        ("a.yaml", AS_JSON, "invalid Unicode character escape"),
        ("a.json", AS_JSON.replace("items", "Items"), "Write `items`"),
        ("a.json", AS_JSON.replace('"value"', '"value": 2, "value"'), "the key 'value' twice"),
        ("a.json", AS_JSON * 2, "Extra data"),
        ("a.json", AS_JSON.replace('"kind": "List", ', ""), "needs `kind: List` and `items`"),
        ("a.json", AS_JSON.replace("List", "list"), "needs `kind: List`"),
        ("a.json", AS_JSON.replace("items", "objects"), "objects under `objects`"),
        ("a.yaml", "apiVersion:kueue.x-k8s.io/v1beta2\nkind:Cohort", "space after each colon"),
        ("a.yaml", AS_YAML.replace("\nvalue", "\n  value"), "metadata.value: is indented too far"),
        ("a.yaml", AS_YAML.replace("x-k8s", "k8s"), "apiVersion: must be kueue.x-k8s.io/v1beta2"),
        ("a.yaml", AS_YAML + "spec: [" + "a," * 50_000 + "]", "of over 50,000 values"),
    ],
    ids=range(16),
)
def test_no_object_is_lost_in_silence(tmp_path, name, content, cause):
    (tmp_path / "good.yaml").write_text(yaml.safe_dump({**CLASSES[0], "metadata": {"name": "good"}}))
    with pytest.raises(Failure, match=cause):
        imported(tmp_path, name, content)


@pytest.mark.parametrize("item", ["a,", "[],", "{a},"])
@pytest.mark.parametrize("suffix", ["]", ""], ids=["valid", "cut short"])
def test_a_dense_file_takes_under_100_times_its_size(item, suffix):
    text = f"[{item * 20_000}{suffix}".encode()
    tracemalloc.start()
    try:
        if suffix:
            assert len(yaml_text.load(text)) == 20_000
        else:
            with pytest.raises(ValueError, match="not valid YAML"):
                yaml_text.load(text)
        assert tracemalloc.get_traced_memory()[1] < 100 * len(text)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        "a: &x {b: 1, c: [yes, ~, 0x1f, 1.5, '1', !!str 2]}\nd: {<<: *x, b: 2}\ne: {<<: [{f: 1}, {f: 2, g: 3}]}",
        "- |\n  text\n- ? k\n  : v\n- {}\n- {'<<': 1}",
    ],
)
def test_yaml_is_read_as_pyyaml_reads_it(text):
    assert yaml_text.load(text) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 500, "nested over 100"),
        ("&a [*a]", "before its anchor"),
        ("- &n0 [a]\n" + "".join(f"- &n{n + 1} [*n{n}, *n{n}]\n" for n in range(30)), "expands to over"),
        ("a: !!python/name:os.system x", "has the tag"),
        ("a: !!int x", "is no int"),
        ("{[a]: b}", "as a key"),
    ],
    ids=range(6),
)
def test_yaml_that_kubernetes_cannot_hold_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        yaml_text.load(text)


def test_a_number_for_a_pool_of_dra_devices_does_not_mean_cores():
    spec = {
        "driver": "gpu.nvidia.com",
        "nodeName": "n",
        "pool": {"name": "n", "generation": 1},
        "devices": [{"name": "a"}],
    }

    def errors(quota):
        variables = {"gpufleet_teams": [{"name": "a", "quota": {"nvidia-gpu-dra": quota}}]}
        return Planned(variables, [fleet.node("n")], slices=[{"apiVersion": "resource.k8s.io/v1", "spec": spec}]).errors

    assert "published only through DRA" in errors(4)
    assert errors({"cpu": 4}) == errors("50%") == ""
