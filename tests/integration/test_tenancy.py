"""Members' access, their kubeconfig, and the limits of a namespace."""

import base64
import json
import stat

import pytest
import yaml

from tests.support.admission import create, path, pod, refusal
from tests.support.cluster import started
from tools.driver.jobs import GPU, job
from tools.sandbox import ApiError, fleet, wait_for
from tools.sandbox.api import Api

VARIABLES = {
    "gpufleet_teams": [
        {
            "name": "vision",
            "namespaces": ["vision-dev", "vision-prod"],
            "members": {"groups": ["vision"], "users": ["ada"], "service_accounts": ["ci", "tools/argo"]},
        },
        {
            "name": "speech",
            "members": {"users": ["bo"], "service_accounts": ["theirs", "default"], "cluster_roles": ["edit"]},
            "limits": {"objects": {"jobs": 1}, "storage": "10Gi", "default_requests": {"cpu": "500m", "memory": "1Gi"}},
        },
    ]
}
ALLOWED = [
    ("batch", "jobs", "create"),
    ("batch", "jobs", "delete"),
    ("jobset.x-k8s.io", "jobsets", "create"),
    ("", "pods", "list"),
    ("", "pods/log", "get"),
    ("", "events", "list"),
    ("kueue.x-k8s.io", "workloads", "list"),
    ("kueue.x-k8s.io", "localqueues", "get"),
]
NEVER = [
    ("", "secrets", "get"),
    ("", "namespaces", "patch"),
    ("", "resourcequotas", "delete"),
    ("batch", "jobs/status", "update"),
    ("kueue.x-k8s.io", "workloads", "patch"),
    ("kueue.x-k8s.io", "localqueues", "create"),
    ("rbac.authorization.k8s.io", "rolebindings", "create"),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed()) as cluster:
        cluster.create("Namespace", "speech")
        cluster.create("ServiceAccount", "theirs", "speech")
        cluster.converge(VARIABLES)
        yield cluster


def may(api, namespace, group, resource, verb):
    name, _, subresource = resource.partition("/")
    asked = {"namespace": namespace, "group": group, "resource": name, "subresource": subresource, "verb": verb}
    review = api.create(
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": {"resourceAttributes": asked}}
    )
    return review["status"]["allowed"]


@pytest.mark.parametrize(
    "member",
    [
        ("ada", []),
        ("eve", ["vision"]),
        ("system:serviceaccount:vision-dev:ci", []),
        ("system:serviceaccount:tools:argo", []),
    ],
)
def test_a_member_has_what_it_needs_in_its_namespaces_and_nothing_elsewhere(cluster, member):
    api = cluster.api.as_user(*member)
    for namespace in ("vision-dev", "vision-prod"):
        assert [right for right in ALLOWED + NEVER if may(api, namespace, *right)] == ALLOWED
    for namespace in ("speech", "default", ""):
        assert [right for right in ALLOWED + NEVER if may(api, namespace, *right)] == []


def test_further_roles_are_bound_and_someone_elses_account_stays_theirs(cluster):
    assert may(cluster.api.as_user("bo"), "speech", "apps", "deployments", "create")
    assert may(cluster.api.as_user("system:serviceaccount:speech:theirs"), "speech", "batch", "jobs", "create")
    assert "labels" not in cluster.get("ServiceAccount", "theirs", "speech")["metadata"]
    cluster.assert_converged(VARIABLES)


def test_the_playbook_writes_a_private_kubeconfig_whose_token_expires_and_is_in_no_log(cluster, tmp_path):
    dest, log = tmp_path / "ci.kubeconfig", tmp_path / "ansible.log"
    variables = {"gpufleet_token_team": "vision", "gpufleet_token_dest": str(dest), "gpufleet_token_lifetime": "2h"}
    assert cluster.playbook("gpufleet.kueue.kubeconfig", variables, "--check").writes == []
    assert not dest.exists()
    run = cluster.playbook("gpufleet.kueue.kubeconfig", variables, "-vvvv", "--diff", env={"ANSIBLE_LOG_PATH": log})
    assert stat.S_IMODE(dest.stat().st_mode) == 0o600
    kubeconfig = yaml.safe_load(dest.read_text())
    token = kubeconfig["users"][0]["user"]["token"]
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert (claims["exp"] - claims["iat"], claims["sub"]) == (7200, "system:serviceaccount:vision-dev:ci")
    assert token[-30:] not in run.output + log.read_text()

    submitted = cluster.submit(
        job("ci", "vision-dev", "vision", {GPU: 1}), Api(cluster.box.server, cluster.box.ca_file, token)
    )
    cluster.wait_running(submitted)
    assert cluster.box.kubectl("--kubeconfig", dest, "delete", "job", "ci").startswith('job.batch "ci" deleted')


def test_a_kubeconfig_is_refused_for_strangers_and_never_overwrites_another(cluster, tmp_path):
    precious = tmp_path / "config"
    precious.write_text("the administrator's own")
    cases = [
        {"team": "vison"},
        {"team": "vision", "service_account": "default"},
        {"team": "speech"},
        {"team": "vision", "dest": str(precious)},
    ]
    tasks = [
        {"gpufleet.kueue.team_kubeconfig": {"dest": str(tmp_path / "new"), **case}, "ignore_errors": True}
        for case in cases
    ]
    run = cluster.tasks(tasks)
    for message in ("Did you mean 'vision'?", "is not a member of vision", "has several", "not written by this module"):
        assert message in run.text
    assert (run.writes, list(tmp_path.iterdir()), precious.read_text()) == ([], [precious], "the administrator's own")


def test_namespace_limits_count_objects_and_storage_and_give_default_requests(cluster):
    wait_for(
        "the quota to be counted", lambda: cluster.get("ResourceQuota", "gpufleet", "speech")["status"].get("used")
    )
    bare = job("bare", "speech", "speech")
    del bare["spec"]["template"]["spec"]["containers"][0]["resources"]
    submitted = cluster.submit(bare)
    cluster.wait_running(submitted)
    assert cluster.pods(submitted)[0]["spec"]["containers"][0]["resources"]["requests"].items() >= {
        ("cpu", "500m"),
        ("memory", "1Gi"),
    }
    with pytest.raises(ApiError, match="exceeded quota: gpufleet, requested: count/jobs"):
        cluster.submit(job("second", "speech", "speech"))
    claim = {
        "metadata": {"name": "big"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "11Gi"}}},
    }
    with pytest.raises(ApiError, match=r"exceeded quota: gpufleet, requested: requests\.storage"):
        cluster.api.create("/api/v1/namespaces/speech/persistentvolumeclaims", claim)


DAILY_WORK = [
    *(("", "pods", verb) for verb in ("create", "delete")),
    *(("", f"pods/{action}", "create") for action in ("exec", "attach", "portforward")),
    *(("apps", kind, "patch") for kind in ("deployments", "deployments/scale", "statefulsets")),
    *(("", kind, "create") for kind in ("services", "configmaps", "persistentvolumeclaims")),
]


def test_interactive_members_can_do_a_researchers_daily_work_and_no_more(cluster):
    def variables(**members):
        vision, speech = VARIABLES["gpufleet_teams"]
        vision = {**vision, "queues": ["notebooks"], "members": {**vision["members"], **members}}
        return {"gpufleet_teams": [vision, speech]}

    api = cluster.api.as_user("ada")
    assert [right for right in DAILY_WORK if may(api, "vision-dev", *right)] == []
    [advice] = (text for text in cluster.converge(variables(), check=True).warnings if "notebooks" in text)
    assert advice.endswith("set gpufleet_teams[0].members.access to interactive.")
    assert "notebooks" not in " ".join(cluster.converge(variables(access="interactive")).warnings)
    try:
        assert [right for right in DAILY_WORK + NEVER if may(api, "vision-dev", *right)] == DAILY_WORK
        assert [right for right in DAILY_WORK if may(api, "speech", *right)] == []
        notebook = create(api, pod("notebook", "vision-dev", "notebooks"))
        wait_for("the notebook to run", lambda: api.get(path(notebook))["status"]["phase"] == "Running")
        assert "must" in refusal(api, pod("outside", "vision-dev"))
        api.delete(path(notebook))
    finally:
        cluster.clear_jobs()
        cluster.converge(VARIABLES)
    assert not may(api, "vision-dev", "", "pods/exec", "create")
