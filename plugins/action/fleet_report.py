"""Writes the files of `fleet_report` on the controller, so that the page never passes through Jinja."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..module_utils._insight.report.inquiry import OPTIONS
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.packing import unpack
from ..plugin_utils._inquiry_action import InquiryAction


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        args = self.with_defaults(args, OPTIONS, "gpufleet_report_")
        args["name"] = str(args.get("name") or self.task_vars["inventory_hostname"])
        result = super().act(args)
        if not (packed := result.pop("_files", None)) or self._task.check_mode:
            return {**result, "files": []}
        files = unpack(packed)
        folder = Path(os.path.abspath(os.path.expanduser(files["dir"])))
        # Hosts are often named after a kubeconfig context, whose name can hold slashes.
        stem = quote(args["name"], safe="")
        paths = {folder / f"{stem}.{suffix}": text for suffix, text in files["texts"].items()}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path, text in paths.items():
                # A web server that publishes the folder must never see half a page.
                partial = path.with_name(f".{path.name}.{os.getpid()}")
                partial.write_text(text, encoding="utf-8")
                partial.replace(path)
        except OSError as error:
            raise Failure(f"{OPTIONS['dir']}: cannot write to {folder}: {error.strerror}.") from error
        return {**result, "changed": True, "files": list(map(str, paths))}
