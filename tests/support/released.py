"""The last release, whose clusters and public names the checkout must keep serving."""

import os
import subprocess

import pytest

from tools.driver.ansible import ROOT

RELEASED = "c8145a35f2cf47af91dc4eb620a287b7846e6746"


def export(folder):
    """Write the released commit's files into the folder, and return it."""
    try:
        archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", b"git is not installed").decode().strip()
        reason = f"Needs a full clone, with the released commit {RELEASED[:7]}: {cause}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
    return folder


def environment_of(tree):
    """The variables that make Ansible load the collection from this tree."""
    collections = tree / "collections"
    return {"ANSIBLE_CONFIG": tree / "ansible.cfg", "ANSIBLE_COLLECTIONS_PATH": collections, "PYTHONPATH": collections}
