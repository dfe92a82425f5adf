"""GPU-hours, budgets and idle GPUs from other servers than Prometheus, which all hold one model-written history."""

import os
import random
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode
from urllib.request import urlopen

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.holders import Holder
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.metrics import Window, read_histories
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.options import read_options
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.verdicts import judge
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import prometheus as client
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics.spending import gap_warnings, read_spending
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings

from tests.support.exporters import UTIL, nvidia
from tests.support.loopback import QuietHandler, serving
from tests.support.metrics import DAY, HOUR, held, of_queue, row, steady, unix, usage
from tools.sandbox.prometheus import Prometheus, VictoriaMetrics

pytestmark = pytest.mark.extended

NOW = unix("2026-06-10T14:37Z")
# As if the retention were five days.
KEPT_FROM = NOW - 5 * DAY
TENANT = "gpus"


def instant(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%MZ}"


def history():
    rng, times = random.Random(1), list(steady(0, KEPT_FROM, NOW + HOUR))
    levels = [rng.randint(0, 16) for _ in range(5 * 24 + 2)]
    use = {at: levels[(at - KEPT_FROM) // HOUR] for at in times}
    # Kueue has run for much longer than the data goes back. There is one eviction an hour.
    evicted = {at: 9000 + (at - KEPT_FROM) // HOUR for at in times}
    return [
        *held("vision", use, 8),
        of_queue(promql.EVICTED, "vision", evicted, reason="Preempted"),
        nvidia(UTIL, "vision", "idle", dict.fromkeys(times, 2)),
        nvidia(UTIL, "vision", "busy", {at: 6 * gpus for at, gpus in use.items()}),
    ]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as prometheus:
        prometheus.write(history())
        yield prometheus


@contextmanager
def frontend(prometheus, shift=0):
    """Stands in for Thanos' frontend, which moves ranges to multiples of their step, and for Mimir's tenants."""

    class Handler(QuietHandler):
        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            if step := int(form.get("step", 0)):
                form |= {key: int(form[key]) // step * step + shift for key in ("start", "end")}
            with urlopen(prometheus.url + self.path, urlencode(form).encode()) as answer:
                self.send_response(200 if self.headers["X-Scope-OrgID"] == TENANT else 401)
                self.end_headers()
                self.wfile.write(answer.read())

    with serving(Handler) as url:
        yield SimpleNamespace(url=url)


@pytest.fixture(scope="module", params=["frontend", "VictoriaMetrics"])
def other(request, prometheus, tmp_path_factory):
    if request.param == "frontend":
        with frontend(prometheus) as server:
            yield server
        return
    program = os.environ.get("GPUFLEET_VICTORIAMETRICS") or shutil.which("victoria-metrics")
    with VictoriaMetrics(
        tmp_path_factory.mktemp("victoria"), program or pytest.skip("Needs victoria-metrics")
    ) as server:
        server.write(history())
        yield server


@cache
def statement(url, since=KEPT_FROM - 2 * DAY):
    period = {"gpufleet_usage_from": instant(since), "gpufleet_usage_until": instant(NOW - 420)}
    return usage(
        SimpleNamespace(url=url), {"gpufleet_teams": ["vision"], "gpufleet_prometheus_tenant": TENANT, **period}
    )["usage"]


def budgets(server, now=NOW - 420):
    team = {"name": "vision", "budget": {"gpu_hours": {"h100": 500}, "per": "year"}}
    given = {"prometheus_url": server.url, "prometheus_tenant": TENANT, "now": instant(now), "teams": [team]}
    return read_spending(read_settings({f"gpufleet_{k}": v for k, v in given.items()}, Problems()), Problems())


@pytest.mark.parametrize(
    "since",
    [NOW - 4 * DAY - 7 * 60, NOW - 5 * HOUR - 7 * 60, NOW - 110 * 60],
    ids=["days", "hours", "minutes"],
)
def test_a_statement_is_that_of_prometheus(prometheus, other, since):
    expected, found = (row(statement(each.url, since), "team", "vision") for each in (prometheus, other))
    for figure in ("gpu_hours", "borrowed", "busy", "idle", "evictions"):
        assert found[figure] == pytest.approx(expected[figure], rel=0.01), figure
    assert expected["gpu_hours"] > 1


def test_a_budget_is_spent_alike(prometheus, other):
    assert budgets(other)[0]["spent"] == pytest.approx(budgets(prometheus)[0]["spent"], rel=0.01)


@pytest.mark.parametrize(("window", "minutes_ago"), [("1h", (7, 66, 125, 184, 243, 302, 361, 420)), ("5h", (7,))])
def test_devices_are_judged_alike(prometheus, other, window, minutes_ago):
    def verdicts(server):
        given = {"prometheus_url": server.url, "prometheus_tenant": TENANT, "window": window}
        options = read_options(given, Problems())
        pods = [Holder("vision", n, "a", "vision", Ref("Pod", "vision", n), 1, "nvidia", 1) for n in ("idle", "busy")]
        # The use changes every hour, and these windows begin and end at different places in it.
        for span in (Window.ending(NOW - minutes * 60, options.window) for minutes in minutes_ago):
            found = read_histories(client.Prometheus(options, Problems()), options, span)
            yield from (each for pod in pods for each in judge(pod, found["vision", pod.name], span, options))

    for expected, found in zip(verdicts(prometheus), verdicts(other), strict=True):
        assert found.state == expected.state != "unknown"
        assert (found.percent, found.hours) == pytest.approx((expected.percent, expected.hours), rel=0.001)


def test_what_the_retention_has_lost_is_named_and_is_not_booked_to_the_rest(prometheus):
    found = statement(prometheus.url)
    assert row(found, "team", "vision")["evictions"] == 5 * 24 - 1
    assert [gap["until"] for gap in found["gaps"]] == [instant(KEPT_FROM)]
    [warning] = gap_warnings(budgets(prometheus, KEPT_FROM + 300))
    assert f"-01-01T00:00Z to {instant(KEPT_FROM)[:10]}" in warning


def test_an_answer_for_other_times_or_without_the_tenant_is_an_error(prometheus):
    with frontend(prometheus, shift=7) as server:
        with pytest.raises(Failure, match="answered for other times than it was asked"):
            statement(server.url, NOW - HOUR)
        with pytest.raises(Failure, match="Mimir also needs gpufleet_prometheus_tenant"):
            usage(server, {})
