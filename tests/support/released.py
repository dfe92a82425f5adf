"""Earlier releases, whose clusters and public names the checkout must keep serving."""

import os
import subprocess

import pytest

from tools.driver.ansible import ROOT

LAST = "8b5c764dc1c9b409c07985897422f2474e40f5db"
# It wrote the oldest stored formats that are still read.
OLDEST = "c8145a35f2cf47af91dc4eb620a287b7846e6746"


def export(folder, commit=LAST):
    """Write the released commit's files into the folder, and return it."""
    try:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", b"git is not installed").decode().strip()
        reason = f"Needs a full clone, with the released commit {commit[:7]}: {cause}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
    return folder


def environment_of(tree):
    """The variables that make Ansible load the collection from this tree."""
    collections = tree / "collections"
    return {"ANSIBLE_CONFIG": tree / "ansible.cfg", "ANSIBLE_COLLECTIONS_PATH": collections, "PYTHONPATH": collections}
