"""Serves one web page, with access controlled by a token in its URL."""

import logging
import secrets
import socket
import threading
from pathlib import Path
from typing import Any, ClassVar

import flask
import jinja2
from waitress import wasyncore
from waitress.server import create_server

from assistive.common.errors import UserError

MAX_REQUEST_BYTES = 10_000  # The pages post only short commands.
BASE_CSP = "default-src 'none'; img-src data:; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'"


class PageServer:
    """Serves a page from a background thread. Responses are buffered, so a slow client blocks nothing."""

    TEMPLATE_DIRECTORY: ClassVar[Path] = Path(__file__).with_name("web")
    """The directory of `style.css`, which any page can include."""

    def __init__(self, page: Path) -> None:
        """`page` is the path of a Jinja template. Add further routes to `app`, the Flask application."""
        self.app = app = flask.Flask(__name__, static_folder=None)
        app.jinja_env.loader = jinja2.FileSystemLoader([page.parent, self.TEMPLATE_DIRECTORY])
        app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
        self._token = token = secrets.token_urlsafe(16)
        nonce = secrets.token_urlsafe(16)
        policy = f"{BASE_CSP}; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'"
        self._sockets: dict[int, Any] = {}

        @app.before_request
        def check_token() -> tuple[str, int] | None:
            request_token = flask.request.args.get("token", "")
            forbidden = "Open the whole address that the guide printed, with its token.", 403
            return None if secrets.compare_digest(request_token.encode(), token.encode()) else forbidden

        @app.after_request
        def add_security_headers(response: flask.Response) -> flask.Response:
            response.headers["Content-Security-Policy"] = policy
            response.headers.update({"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})
            return response

        app.add_url_rule("/", "page", lambda: flask.render_template(page.name, nonce=nonce))

    def start(self, host: str, port: int, fix_hint: str) -> str:
        """Listen and return the URL with its token. A bind error raises UserError with `fix_hint`."""
        logging.getLogger("waitress").setLevel(logging.ERROR)
        try:
            listener = socket.create_server((host, port))
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            raise UserError(f"Cannot serve the page on {host}:{port}: {reason}. {fix_hint}") from None
        self._server = create_server(
            self.app, self._sockets, sockets=[listener], threads=2, max_request_body_size=MAX_REQUEST_BYTES
        )
        threading.Thread(target=self._server.run, daemon=True).start()
        hostname = socket.gethostname() if host == "0.0.0.0" else host
        return f"http://{hostname}:{listener.getsockname()[1]}/?token={self._token}"

    def close(self) -> None:
        """Stop the worker threads and close the sockets."""
        self._server.task_dispatcher.shutdown(timeout=1)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))  # type: ignore[union-attr]
