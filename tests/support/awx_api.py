"""A loopback stand-in for the part of AWX's API that the awx.awx modules use. It stores what it is sent."""

import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from tools.driver.ansible import ROOT

TOKEN = "token-of-the-mock-awx"
_API = "/api/v2/"
_QUESTION_TYPES = {"text": str, "textarea": str, "multiplechoice": str, "multiselect": str, "integer": int}


def lists_playbook(path):
    """AWX's test for a playbook, which does not know the long name ansible.builtin.import_playbook."""
    lines = path.read_text().splitlines() if path.is_file() else []
    return any(line.lstrip(" -").startswith(("hosts:", "import_playbook:")) for line in lines)


class RefusedError(Exception):
    pass


class Awx:
    def __init__(self):
        self.objects, self.surveys, self.links = {}, {}, defaultdict(list)
        self.writes = []
        self.environment = {}
        self._ids = count(1)

    def add(self, kind, /, **fields):
        number, singular = next(self._ids), re.sub("ies$", "y", kind).removesuffix("s")
        url = f"{_API}{kind}/{number}/"
        served = {"id": number, "type": singular, "url": url, "related": {"survey_spec": f"{url}survey_spec/"}}
        self.objects[number] = {**fields, **served, "summary_fields": {}, "scm_revision": ""}
        return self.objects[number]

    def all(self, kind, **query):
        kinds = ("job_templates", "workflow_job_templates") if kind == "unified_job_templates" else (kind,)
        return [
            obj
            for obj in self.objects.values()
            if obj["url"].split("/")[3] in kinds and all(str(obj.get(k)) == str(v) for k, v in query.items())
        ]

    def one(self, kind, **query):
        (found,) = self.all(kind, **query)
        return found

    def linked(self, obj, relation):
        return [self.objects[number] for number in self.links[obj["id"], relation]]

    def answer(self, method, path, query, body):
        kind, number, relation = [*path.removeprefix(_API).strip("/").split("/"), "", ""][:3]
        if method != "GET":
            self.writes.append((method, path))
            self._check(kind, relation, body)
        if not number:
            return (200, _page(self.all(kind, **query))) if method == "GET" else (201, self.add(kind, **body))
        obj = self.objects[int(number)]
        if not relation:
            obj.update({key: value for key, value in body.items() if key != "type"})
            return 200, obj
        if relation == "survey_spec":
            if method == "POST":
                self.surveys[obj["id"]] = body
            return 200, self.surveys.get(obj["id"], {})
        if relation == "create_approval_template":
            approval = self.add("workflow_approval_templates", **body)
            obj["unified_job_template"], obj["related"]["unified_job_template"] = approval["id"], approval["url"]
            return 201, approval
        if method == "GET":
            return 200, _page(self.linked(obj, relation))
        links = self.links[obj["id"], relation]
        (links.remove if body.get("disassociate") else links.append)(body["id"])
        return 204, None

    def _check(self, kind, relation, body):
        """Some of what AWX itself refuses."""
        if kind == "job_templates" and "playbook" in body and not lists_playbook(ROOT / body["playbook"]):
            raise RefusedError("Playbook not found for project.")
        if relation == "survey_spec":
            if not (body.keys() >= {"name", "description", "spec"} and body["spec"]):
                raise RefusedError("A survey needs a name, a description and questions.")
            for question in body["spec"]:
                if not (
                    question.keys() >= {"type", "question_name", "variable", "required"}
                    and isinstance(question.get("default", ""), str | _QUESTION_TYPES[question["type"]])
                    and ("choices" in question or not question["type"].startswith("multi"))
                ):
                    raise RefusedError(f"Malformed question: {question}")


def _page(results):
    return {"count": len(results), "next": None, "results": results}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if self.headers.get("Authorization") != f"Bearer {TOKEN}":
                status, answer = 401, {"detail": "Authentication credentials were not provided."}
            else:
                query = dict(parse_qsl(url.query))
                status, answer = self.server.awx.answer(self.command, url.path, query, json.loads(body or "{}"))
        except RefusedError as refusal:
            status, answer = 400, {"error": str(refusal)}
        data = b"" if answer is None else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        pass


@contextmanager
def mock_awx():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.awx = awx = Awx()
        awx.add("organizations", name="Default")
        awx.environment = {"CONTROLLER_HOST": f"http://127.0.0.1:{server.server_port}", "CONTROLLER_OAUTH_TOKEN": TOKEN}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield awx
        finally:
            server.shutdown()
