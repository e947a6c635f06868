"""A loopback web server that takes Apprise's `json://` notifications."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.live import wait_for

SECRET = "s3cr3tT0ken"


class Webhook:
    """A context manager. `answer(notification)` gives the HTTP status; only those answered with 200 are `taken`."""

    def __init__(self):
        self.taken = []
        self.refused = []
        self.answer = lambda notification: 200
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                notification = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status = webhook.answer(notification)
                (webhook.taken if status == 200 else webhook.refused).append(notification)
                self.send_response(status)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self._server.server_port}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [each["title"] for each in self.taken]

    def wait(self, text, seconds=90):
        """The first notification that has the text in its title or its message."""
        return wait_for(
            lambda: [each for each in self.taken if text in f"{each['title']}\n{each['message']}"], text, seconds
        )[0]
