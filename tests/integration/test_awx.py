"""The templates that awx/load.yml makes, launched as AWX would, under awx/rbac. The tests build on each other."""

import copy
import json

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.accounts import NAMESPACE, RBAC, account, may
from tests.support.awx_api import TOKEN, mock_awx
from tests.support.awx_jobs import Runner, bearer_token
from tests.support.cluster import started
from tests.support.lifecycle import client_of
from tests.support.manual import examples
from tools.driver.ansible import ROOT, run_playbook
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet
from tools.sandbox.prometheus import Prometheus

pytestmark = pytest.mark.extended

# The host of inventories/teams.
HOST = "my-cluster"
SAMPLE = yaml.safe_load((ROOT / "inventories/teams/group_vars/gpu_clusters.yml").read_text())
# These tests overcommit a pool, and give it a topology while it holds work.
TEAMS = SAMPLE | {"gpufleet_placement": "quota", "gpufleet_when_short": "refuse"}
(SETTINGS,) = (example.value for example in examples("awx"))
TLS_WARNING = "TLS verification is off"


def load(awx, *arguments, inventory="inventories/teams", settings=SETTINGS, **options):
    arguments = ("awx/load.yml", "-i", inventory, "-e", json.dumps(settings), *arguments)
    return run_playbook(*arguments, env={**awx.environment, "ANSIBLE_COLLECTIONS_PATH": ""}, **options)


class Controller:
    """Launches what the mock AWX holds against a sandbox."""

    def __init__(self, awx, cluster, directory):
        self.awx, self.cluster, self.runner = awx, cluster, Runner(directory)
        self.accounts = {role: account(cluster.box, role) for role in ("plan", "apply")}
        self.variables = {**cluster.base, **copy.deepcopy(TEAMS), "ansible_connection": "local"}
        del self.variables["gpufleet_kubeconfig"]
        self.start = cluster.box.audit.mark()

    def launch(self, name, answers=None, passed_on=None, role=None, verify=True, ok=True):
        template = self.awx.one("job_templates", name=f"Kueue {HOST}: {name}")
        questions = self.awx.surveys[template["id"]]["spec"] if template["survey_enabled"] else []
        assert set(answers or {}) <= {question["variable"] for question in questions}
        (credential,) = self.awx.linked(template, "credentials")
        used = self.accounts[role or credential["name"].removeprefix(f"{HOST} ")]
        arguments = ["--limit", template["limit"]]
        arguments += ["--check"] * (template["job_type"] == "check") + ["--diff"] * template["diff_mode"]
        extra_vars = {**(passed_on or {}), **(answers or {})}
        launched = self.run(template["playbook"], used.token, *arguments, verify=verify, extra_vars=extra_vars, ok=ok)
        assert {event.user for event in launched.requests} == {used.user}
        return launched

    def run(self, playbook, token, *arguments, verify=True, accepts_unverified=True, **options):
        box = self.cluster.box
        mark = box.audit.mark()
        # The credential would send the second cluster's teams to the first, were the templates not limited.
        own = (
            self.variables if verify or not accepts_unverified else {**self.variables, "gpufleet_validate_certs": False}
        )
        hosts = {HOST: own, **({"other": {"ansible_connection": "local"}} if arguments else {})}
        finished = self.runner.run(playbook, hosts, bearer_token(box, token, verify), "-vvv", *arguments, **options)
        finished.requests, finished.writes = box.audit.since(mark, None), box.audit.writes_since(mark, None)
        for part in token.split():
            assert part not in finished.output + finished.events
        assert (TLS_WARNING in finished.text) == (not verify)
        return finished

    def workflow_variables(self, plan):
        """What the node after the approval gets."""
        return {**plan.artifacts, **json.loads(self.awx.one("workflow_job_templates")["extra_vars"])}

    def converge(self, variables):
        """Plan with one account and apply with the other, in this process."""
        variables = {**TEAMS, **variables}
        self.cluster.converge({**variables, "gpufleet_kubeconfig": str(self.accounts["plan"].kubeconfig)}, check=True)
        return self.cluster.converge({**variables, "gpufleet_kubeconfig": str(self.accounts["apply"].kubeconfig)})


@pytest.fixture(scope="module")
def awx():
    with mock_awx() as awx:
        for role in ("plan", "apply"):
            awx.add("credentials", name=f"{HOST} {role}")
        assert TOKEN not in load(awx, "-vvv").output
        yield awx


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed(), mutating_policies=True) as cluster:
        cluster.create("Namespace", "research")
        yield cluster


@pytest.fixture(scope="module")
def controller(awx, cluster, tmp_path_factory):
    return Controller(awx, cluster, tmp_path_factory.mktemp("runner"))


@pytest.fixture(scope="module")
def first_plan(controller):
    return controller.launch("plan", {"gpufleet_allow": ""})


@pytest.fixture(scope="module")
def first_apply(controller, first_plan):
    return controller.launch("apply", passed_on=controller.workflow_variables(first_plan))


def test_the_loader_makes_the_templates_the_schedule_and_the_workflow(awx):
    templates = {template["name"].rpartition(" ")[2]: template for template in awx.all("job_templates")}
    assert {name: awx.linked(template, "credentials")[0]["name"] for name, template in templates.items()} == {
        **dict.fromkeys(("plan", "drift", "report", "explain"), f"{HOST} plan"),
        "apply": f"{HOST} apply",
    }
    drift, reservations = (awx.one("schedules", unified_job_template=templates[n]["id"]) for n in ("drift", "apply"))
    assert drift["rrule"] == SETTINGS["kueue_awx_drift_rrule"]
    assert reservations["enabled"] is False
    assert awx.one("inventory_sources")["source_path"] == "inventories/teams"
    assert awx.one("execution_environments")["image"] == SETTINGS["kueue_awx_image"]

    node, path = awx.one("workflow_job_template_nodes", identifier="plan"), []
    while node:
        path.append(awx.objects[node["unified_job_template"]])
        node = next(iter(awx.linked(node, "success_nodes")), None)
    assert path == [templates["plan"], awx.one("workflow_approval_templates", timeout=86400), templates["apply"]]


def test_a_cluster_with_reservations_is_applied_on_a_schedule():
    with mock_awx() as awx:
        for role in ("plan", "apply"):
            awx.add("credentials", name=f"{HOST} {role}")
        load(awx, "-e", "gpufleet_schedule=", inventory="inventories/organisation")
        schedule = awx.one("schedules", name=f"Kueue {HOST}: reservations")
        assert (schedule["enabled"], "FREQ=MINUTELY" in schedule["rrule"]) == (True, True)
        assert '"gpufleet_schedule": "external"' in awx.one("job_templates", name=f"Kueue {HOST}: apply")["extra_vars"]


def test_loading_again_changes_nothing(awx):
    awx.writes.clear()
    assert (load(awx).changed, awx.writes) == (0, [])


def test_the_loader_says_what_it_lacks_before_it_writes(awx, tmp_path):
    awx.writes.clear()
    (tmp_path / "hosts").write_text("[gpu_clusters]\neast\n")
    assert "Set kueue_awx_project_url" in load(awx, settings={}, ok=False).text
    assert "is outside it" in load(awx, inventory=tmp_path / "hosts", ok=False).text
    assert "has one source, and these differ" in load(awx, inventory="inventories/minimal", ok=False).text
    misnamed = {**SETTINGS, "kueue_awx_apply_credential": "admin"}
    assert "one credential named 'admin'" in load(awx, settings=misnamed, ok=False).text
    assert awx.writes == []


def test_the_plan_writes_nothing_and_shows_the_approver_every_change(first_plan):
    assert first_plan.writes == []
    assert "+++ after: ClusterQueue vision (create)" in first_plan.output
    (review,) = first_plan.artifacts["kueue_plan"].values()
    assert review["drift"] is True
    assert "3 ClusterQueues" in review["stages"]["queues"]
    assert any(change.startswith("create ClusterQueue vision [") for change in review["changes"])
    assert any("vision-dev, vision-prod" in line for line in review["summary"])


def test_the_plan_account_cannot_write(controller, cluster):
    refused = controller.launch("apply", role="plan", ok=False)
    assert "Grant this permission" in refused.text
    assert {event.code for event in refused.writes} == {403}

    user = controller.accounts["plan"].user
    for namespace in ("kueue-system", NAMESPACE, "default"):
        path, review = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": namespace}}
        rules = cluster.api.as_user(user).create(path, review)["status"]["resourceRules"]
        beyond_reading = {name for rule in rules if set(rule["verbs"]) - {"get", "list"} for name in rule["resources"]}
        # Every user may ask what it is allowed.
        assert beyond_reading == {"selfsubjectaccessreviews", "selfsubjectrulesreviews", "selfsubjectreviews"}


@pytest.mark.parametrize("role", ["plan", "apply"])
def test_secrets_are_read_in_kueues_namespace_alone(controller, cluster, role):
    user, namespaces = controller.accounts[role].user, ("", "kube-system", "kueue-system", "research", NAMESPACE)
    for verb in ("get", "list"):
        assert [name for name in namespaces if may(cluster.box, user, verb, "secrets", "", name)] == ["kueue-system"]


def test_the_apply_account_cannot_delete_what_holds_work(controller, cluster):
    user = controller.accounts["apply"].user
    assert may(cluster.box, user, "delete", "clusterqueues", "kueue.x-k8s.io")
    for name in ("namespaces", "nodes", "pods", "jobs.batch", "customresourcedefinitions.apiextensions.k8s.io"):
        resource, _, group = name.partition(".")
        assert not may(cluster.box, user, "delete", resource, group, "research")


def test_the_approved_plan_is_applied(first_plan, first_apply, cluster):
    assert first_apply.artifacts["kueue_plan"][HOST]["changes"] == first_plan.artifacts["kueue_plan"][HOST]["changes"]
    assert cluster.names("ClusterQueue") == ["research", "speech", "vision"]


def test_no_secret_is_read_when_someone_else_installs_kueue(controller, cluster, first_apply):
    mark = cluster.box.audit.mark()
    assert controller.converge({"gpufleet_kueue_install": "external"}).changes == []
    read = {event.resource for event in cluster.box.audit.since(mark, None)}
    assert ("clusterqueues" in read, "secrets" in read) == (True, False)


def test_drift_passes_on_a_converged_cluster_and_fails_on_a_hand_edit(controller, cluster, first_apply):
    clean = controller.launch("drift")
    assert (clean.changed, clean.writes, clean.artifacts["kueue_drift"][HOST]["drift"]) == (0, [], False)
    cluster.patch("WorkloadPriorityClass", "high", {"value": 5})
    # Even an account that could repair it does not.
    drifted = controller.launch("drift", role="apply", verify=False, ok=False)
    assert drifted.writes == []
    assert "site.yml would update WorkloadPriorityClass high." in drifted.text
    assert "-value: 5\n+value: 1000" in drifted.output
    assert drifted.artifacts["kueue_drift"][HOST]["stages"]["queues"] == "update 1 WorkloadPriorityClass"


def test_a_credential_without_tls_verification_sends_nothing_unless_the_inventory_says_so(controller):
    refused = controller.run(
        "drift.yml", controller.accounts["plan"].token, verify=False, accepts_unverified=False, ok=False
    )
    assert "set `gpufleet_validate_certs: false` for this cluster" in refused.text
    assert refused.requests == []


def test_apply_refuses_what_the_approver_did_not_see(controller, cluster, first_apply):
    controller.variables["gpufleet_teams"][0]["quota"]["h100"] = 4
    plan = controller.launch("plan", verify=False)
    assert any(TLS_WARNING in warning for warning in plan.artifacts["kueue_plan"][HOST]["warnings"])
    approved = controller.workflow_variables(plan)

    # The same objects change as in the plan, but to other quotas.
    cluster.box.add_nodes([fleet.h100("h100-3")])
    refused = controller.launch("apply", passed_on=approved, ok=False)
    assert "has changed since the plan was made" in refused.text
    assert "update ClusterQueue speech" in refused.text
    without_plan = controller.launch("apply", passed_on={"gpufleet_require_plan": "true"}, ok=False)
    assert f"holds no plan for {HOST}" in without_plan.text
    assert refused.writes == without_plan.writes == []

    # Part of the plan is done already, as after an interrupted run.
    cluster.delete("Node", "h100-3")
    cluster.patch("WorkloadPriorityClass", "high", {"value": 1000})
    controller.launch("apply", passed_on=approved, verify=False)
    assert cluster.quota("vision", "h100", GPU) == "4"


def test_report_and_explain_hand_over_artifacts(controller, cluster, first_apply):
    selector = {"gpufleet/pool": "h100"}
    cluster.wait_running(cluster.submit(job("train", "vision-dev", "vision", {GPU: 8}, selector=selector)))
    cluster.wait_pending(cluster.submit(job("tune", "vision-dev", "vision", {GPU: 8}, selector=selector)))
    report = controller.launch("report", verify=False)
    answers = {"gpufleet_explain_job": "tune", "gpufleet_explain_namespace": "", "gpufleet_explain_limit": "5"}
    explain = controller.launch("explain", answers, passed_on=report.artifacts, verify=False)
    assert report.writes == explain.writes == []
    assert "h100" in [pool["pool"] for pool in report.artifacts["kueue_report"][HOST]["pools"]]
    assert [item["cause"] for item in explain.artifacts["kueue_explain"][HOST]["jobs"]] == ["quota"]
    assert "forbidden" not in explain.text


def test_consent_comes_from_the_survey(controller, cluster, first_apply):
    controller.variables["gpufleet_teams"][0]["quota"]["h100"] = 20
    assert "overcommit" in controller.launch("plan", {"gpufleet_allow": []}, ok=False).text
    assert controller.launch("plan", {"gpufleet_allow": "overcommit\nshrink"}).changed
    assert "site.yml would update ClusterQueue" in controller.launch("drift", ok=False).text


def test_an_approved_drain_stops_at_a_job_that_came_later(cluster, first_apply):
    without_vision = {**TEAMS, "gpufleet_teams": TEAMS["gpufleet_teams"][1:]}
    approved = {**without_vision, "gpufleet_allow": ["drain"], "gpufleet_require_plan": True}
    planned = cluster.converge(approved, ["queues"], check=True)
    assert [change.split()[0] for change in planned.changes if " Workload " in change] == ["evict", "suspend"]
    cluster.wait_running(late := cluster.submit(job("late", "vision-prod", "vision")))
    with pytest.raises(Failure, match="The approved plan does not name Job vision-prod/late"):
        run_steps(client_of(cluster), planned.stages["queues"].ordered, 30)
    assert cluster.flavor(late)


def test_the_accounts_suffice_for_day_two(controller, cluster, first_apply):
    levels = ["topology.kubernetes.io/zone", "kubernetes.io/hostname"]
    members = {"groups": ["vision"], "service_accounts": ["ci"], "cluster_roles": ["edit"]}
    limits = {"objects": {"jobs": 50}, "default_requests": {"cpu": 1}}
    everything = {
        "gpufleet_kueue_visibility_apf": True,
        "gpufleet_schedule": {"image": "example.invalid/gpufleet"},
        "gpufleet_pools": [{**TEAMS["gpufleet_pools"][0], "topology": levels}, TEAMS["gpufleet_pools"][1]],
        "gpufleet_teams": [{**TEAMS["gpufleet_teams"][0], "members": members, "limits": limits}, "research"],
        "gpufleet_cohorts": [{"name": "spare", "spec": {}}],
        "gpufleet_priority_classes": [
            *TEAMS["gpufleet_priority_classes"],
            {"name": "usual", "value": 1, "default": True},
        ],
    }
    controller.converge(everything)
    less = {"gpufleet_admission_mode": "disabled", "gpufleet_allow": ["drain", "replace"]}
    changes = controller.converge(less).changes
    cluster.clear_jobs()
    assert any(change.startswith("evict Workload vision-dev/") for change in changes)
    assert {"delete ClusterRole gpufleet-member", "delete FlowSchema kueue-visibility"} <= set(changes)


@pytest.mark.parametrize("role", ["plan", "apply"])
def test_the_audit_log_shows_a_need_for_every_resource_that_a_role_names(controller, cluster, role):
    audit, user = cluster.box.audit, controller.accounts[role].user
    events = (audit.since if role == "plan" else audit.writes_since)(controller.start, user)
    used = {f"{event.resource}/{event.subresource}".rstrip("/") for event in events if event.code != 403}
    # What the roles grant for KAI, Karpenter and other operators cannot be used here.
    served = {"", *(group["name"] for group in cluster.api.get("/apis")["groups"])}
    rules = [rule for obj in yaml.safe_load_all((RBAC / f"{role}.yaml").read_text()) for rule in obj.get("rules", [])]
    granted = {name for rule in rules if served & set(rule["apiGroups"]) for name in rule["resources"]}
    # Only workload defaults need these, and they need mutating policies. Only the authorizer asks about classes.
    # DeviceTaintRules are served only behind a feature gate.
    # test_schedule.py warns idle jobs under the account that applies.
    of_idle_jobs = {"events", "workloads"} if role == "apply" else set()
    assert granted - {"persistentvolumeclaims", "runtimeclasses", "devicetaintrules", *of_idle_jobs} == used - {""}


def test_a_token_that_was_pasted_with_a_line_break_is_not_quoted(controller):
    token = controller.accounts["plan"].token
    assert "holds a line break" in controller.run("report.yml", f"{token[:99]}\n{token[99:]}", ok=False).text


def test_the_other_playbooks_warn_and_keep_the_token_too(controller, cluster, first_apply, tmp_path):
    team = {**TEAMS["gpufleet_teams"][0], "members": {"service_accounts": ["ci"]}}
    cluster.converge({**TEAMS, "gpufleet_teams": [team]}, ["queues"])
    admin, plan_token = cluster.box.token, controller.accounts["plan"].token

    def run(name, token, **variables):
        return controller.run(controller.runner.wrap(name), token, verify=False, extra_vars=variables)

    with Prometheus(tmp_path) as prometheus:
        assert HOST in run("idle", plan_token, gpufleet_prometheus_url=prometheus.url).artifacts["kueue_idle"]
    assert HOST in run("import", admin, gpufleet_import_dest=str(tmp_path / "imported.yml")).artifacts["kueue_import"]
    minting = run("kubeconfig", admin, gpufleet_token_team="vision", gpufleet_token_dest=str(tmp_path / "ci"))
    minted = yaml.safe_load((tmp_path / "ci").read_text())["users"][0]["user"]["token"]
    assert minted not in minting.output + minting.events
    run("migrate_storage", admin)
    run("uninstall", admin)
