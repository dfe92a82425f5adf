"""Loading a release from a file, a URL or a chart."""

import hashlib

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.encoding import pack_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.helm_call import HelmCall
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.helm_steps import find_chart
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube import download
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.helm.chart import Chart
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.version import Version
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install import release
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.variables import InstallSettings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.step_types import unpack_steps

from tests.support.lifecycle import manifest_text, served
from tests.support.releases import small_release

CONTENT = manifest_text(small_release("v0.17.0")).encode()
CHECKSUM = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(download.time, "sleep", lambda _: None)


def load(present=None, **settings):
    problems = Problems()
    return release.load_release(InstallSettings(**settings), present, problems), "\n".join(map(str, problems.errors))


def test_a_file_names_the_target_and_is_verified(tmp_path):
    (path := tmp_path / "manifests.yaml").write_bytes(CONTENT)
    loaded, errors = load(Version(0, 15, 8), kueue_manifest=str(path), kueue_checksum=CHECKSUM)
    assert (loaded.version, errors) == (Version(0, 17, 0), "")
    assert f"has the checksum {CHECKSUM}, but" in load(kueue_manifest=str(path), kueue_checksum="sha256:00")[1]
    assert "holds Kueue v0.17.0" in load(kueue_manifest=str(path), kueue_version=Version(0, 19, 2))[1]


def test_an_unset_version_fetches_the_installed_release(monkeypatch):
    with served({"/v0.17.0/manifests.yaml": CONTENT}) as (url, requested):
        monkeypatch.setattr(release, "RELEASES", url)
        assert load(Version(0, 17, 0))[0].version == Version(0, 17, 0)
        assert "does not name its release" in load(Version(0, 17))[1]
    assert requested == ["/v0.17.0/manifests.yaml"]


def test_a_download_is_kept_only_with_a_checksum():
    with served({"/m.yaml": CONTENT}) as (url, requested):
        for checksum in (CHECKSUM, CHECKSUM, None, None):
            assert load(kueue_manifest=f"{url}/m.yaml", kueue_checksum=checksum)[1] == ""
    assert len(requested) == 3


@pytest.mark.parametrize(
    ("path", "attempts", "cause"),
    [("/missing.yaml", 1, "404"), ("/busy.yaml", 3, "503"), ("/cut.yaml", 3, "cut short")],
)
def test_a_failed_download_says_why_without_its_signature(path, attempts, cause):
    with served({"/busy.yaml": 503, "/cut.yaml": CONTENT}) as (url, requested):
        loaded, errors = load(kueue_manifest=f"{url}{path}?signature=private")
    assert (loaded, len(requested)) == (None, attempts)
    assert cause in errors
    assert "private" not in errors


def test_a_url_that_cannot_be_parsed_is_an_error():
    assert "is not a valid URL" in load(kueue_manifest="http://[127.0.0.1/m.yaml")[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("<html>Sign in</html>", "is not a Kubernetes manifest"),
        (manifest_text(small_release("v0.17.0")[:-1]), "is not a whole Kueue release"),
    ],
)
def test_other_content_is_refused(tmp_path, content, cause):
    (path := tmp_path / "manifests.yaml").write_text(content)
    assert cause in load(kueue_manifest=str(path))[1]


def helm_of(tmp_path, version):
    """A program that says this version, and records every other call in the file `calls`."""
    program = tmp_path / "helm"
    program.write_text(f'#!/bin/sh\n[ "$1" = version ] && exec echo {version}\necho "$@" >>{tmp_path}/calls\n')
    program.chmod(0o755)
    return str(program)


@pytest.mark.parametrize(
    ("version", "chart", "cause"),
    [
        (None, "kueue", "there is no program"),
        ("v5.0.0", "kueue", "is Helm 5. Install Helm 3 or 4"),
        ("Client: v2.17.0", "kueue", "does not answer"),
        ("v3.19.0", "--debug", "must not start with a dash"),
    ],
)
def test_a_helm_or_a_chart_that_cannot_work_stops_the_plan(tmp_path, version, chart, cause):
    problems = Problems()
    assert find_chart(helm_of(tmp_path, version) if version else "no-such-helm", chart, "chart", "1", problems) is None
    assert cause in str(problems.errors[0])


def test_only_a_chart_reference_is_given_a_version(tmp_path):
    def version(chart):
        return find_chart(helm_of(tmp_path, "v4.2.0"), chart, "chart", "0.19.2", Problems()).version

    assert (version(InstallSettings().kueue_chart), version(str(tmp_path))) == ("0.19.2", None)


def test_adjacent_helm_steps_all_run_and_text_stays_text(tmp_path):
    chart = find_chart(helm_of(tmp_path, "v3.19.0"), "it's $HOME", "chart", "1", Problems())
    steps = unpack_steps(pack_steps(HelmCall(chart, name, "ns", {}) for name in "ab"))
    run_steps(Client(connect({"host": "https://127.0.0.1:1", "api_key": "unused"})), steps, 1)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [call.partition(" -- ")[2] for call in calls] == ["a it's $HOME", "b it's $HOME"]


def test_helms_failure_becomes_one_line(tmp_path):
    (program := tmp_path / "helm").write_text("#!/bin/sh\nprintf 'noise\\nError: no such\\nchart\\n' >&2\nexit 1\n")
    program.chmod(0o700)
    with pytest.raises(ValueError, match=r"^cannot be loaded by Helm: no such chart$"):
        Chart(str(program), "chart", None).default_values()
