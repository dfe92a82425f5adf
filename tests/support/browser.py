"""Shows a page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

_QUIET = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)


def chromium():
    """Skips the test if there is none, unless GPUFLEET_CHROMIUM says that there should be."""
    setting = os.environ.get("GPUFLEET_CHROMIUM")
    found = shutil.which(setting or "chromium")
    if setting and not found:
        pytest.fail(f"GPUFLEET_CHROMIUM: there is no program {setting}")
    return found or pytest.skip("Needs chromium on PATH, or GPUFLEET_CHROMIUM")


def browse(page, *arguments, size=(1200, 900), dark=False):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [chromium(), *_QUIET, f"--user-data-dir={profile}", "--window-size={},{}".format(*size), *arguments]
        command += [f"--blink-settings=preferredColorScheme={0 if dark else 1}"]
        command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        return subprocess.run([*command, Path(page).as_uri()], capture_output=True, text=True, timeout=120, check=True)


def measure(pages, function, **options):
    """Return a JavaScript function's result for each (file, width). It runs outside: the pages forbid scripts."""
    frames = "".join(f'<iframe src="{page.name}" width="{width}" height="800"></iframe>' for page, width in pages)
    results = f"Array.from(document.querySelectorAll('iframe'), frame => ({function})(frame.contentDocument))"
    outer = pages[0][0].with_name("outer.html")
    script = f"onload = () => document.querySelector('pre').textContent = JSON.stringify({results})"
    outer.write_text(f"<pre></pre>{frames}<script>{script}</script>")
    shown = browse(outer, "--allow-file-access-from-files", "--dump-dom", **options)
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", shown.stdout, re.S)[1]))
