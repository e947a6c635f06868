"""`kith serve` in this process, and a client of the routes that set-up and Settings use."""

import json
import tomllib
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

from tests.support.live import wait_for


class Refused(Exception):
    pass


class Owner:
    """A context manager, which may be entered again for a restart."""

    def __init__(self, root, broker=None, keys=None):
        from training.serve.folder import ServeFolder

        self.folder = ServeFolder.of(root, None, keys and keys.folder)
        self.broker = broker
        self.keys = keys
        self._running = ExitStack()

    def __enter__(self):
        from training.serve.running import staying_on

        self.server, self.address = self._running.enter_context(staying_on(self.folder, self.broker, self.keys))
        return self

    def __exit__(self, *_):
        self._running.close()

    @property
    def table(self):
        return tomllib.loads(self.folder.config.read_text())

    def request(self, method, path, body=None, with_token=True, **headers):
        """The status and the body."""
        address = urlsplit(self.address)
        headers["x-kithwatch"] = "1"
        if with_token:
            headers["cookie"] = f"kithwatch-{address.port}={address.query.removeprefix('token=')}"
        connection = HTTPConnection(address.netloc)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def get(self, name):
        return self._answer("GET", name, None)

    def post(self, name_of_route, /, **body):
        return self._answer("POST", name_of_route, json.dumps(body))

    def upload(self, name, content, **headers):
        return self._answer("PUT", f"exports?name={quote(name)}", content, **headers)

    def run(self, kind, /, **body):
        """The job's result."""
        self.post(kind, **body)
        job = wait_for(lambda: (job := self.get("job"))["state"] != "running" and job, kind)
        if job["state"] != "done":
            raise Refused(job["problem"])
        return job["result"]

    def _answer(self, method, name, body, **headers):
        status, content = self.request(method, f"/api/owner/{name}", body, **headers)
        if status != 200:
            raise Refused(json.loads(content)["error"])
        return json.loads(content)
