"""Serve the review page to one user's own browser, on this machine or through `ssh -L`."""

import json
import logging
import secrets
import socket
import threading
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import flask
import polars as pl
from werkzeug.serving import BaseWSGIServer, make_server

from candsift.errors import CandsiftError
from candsift.lists.source_reasons import find_reason
from candsift.pages.templates import render_page
from candsift.review.label_import import read_import
from candsift.review.label_log import Event, LabelLog
from candsift.review.listing import make_list_entries, run_query
from candsift.review.page import TEMPLATE
from candsift.review.panels import pack_panels
from candsift.tables.candidate_files import locate_files, read_candidates

LOOPBACK = "127.0.0.1"
# Any other host name may belong to someone else. The port is not checked: a tunnel may change it.
_OUR_HOSTS = (LOOPBACK, "localhost", "::1")
_ROWS_PER_BATCH = 2000
_QUERIES_KEPT = 8
_MOST_REQUEST_BYTES = 256 * 1024**2
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def start_server(app: flask.Flask, port: int) -> BaseWSGIServer:
    """Return a server for the app that listens on this machine only. Port 0 means any free one."""
    # Werkzeug's log of requests would show the token.
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        with socket.create_server((LOOPBACK, port)) as listener:
            return make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
    except OSError as error:
        raise CandsiftError(
            f"cannot listen on port {port} ({error.strerror}); choose another --port"
        ) from error


def make_review_app(
    shown: pl.DataFrame,
    table: pl.DataFrame,
    source: Path,
    log: LabelLog,
    settings: dict[str, Any],
    token: str,
) -> flask.Flask:
    """Return the web app that serves the page, its candidates and its labels.

    `shown` are the rows to show of `table`, which is the `make_review_table` of the list `source`.
    The page asks for a candidate by its row and never by its path, so it can read no other file.
    """
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MOST_REQUEST_BYTES
    _restrict_access(app, token)
    _add_error_handlers(app)
    panels_lock = threading.Lock()

    # Every batch of a query is cut from one answer, so that no row is skipped or repeated.
    @lru_cache(maxsize=_QUERIES_KEPT)
    def find_rows(query_json: str) -> pl.Series:
        return run_query(shown, json.loads(query_json))

    @app.get("/")
    def send_page() -> str:
        served = {"events": list(log.events), "token": token, "labelFile": str(log.path)}
        return render_page(TEMPLATE, page=settings | served)

    @app.post("/list")
    def send_batch() -> dict[str, Any]:
        request = flask.request.get_json()
        rows = find_rows(json.dumps(request["query"]))
        start = max(int(request["start"]), 0)
        entries = make_list_entries(table[rows.slice(start, _ROWS_PER_BATCH)])
        return {"candidates": entries, "passing": len(rows), "size": _ROWS_PER_BATCH}

    @app.get("/panels/<int:index>")
    def send_panels(index: int) -> dict[str, Any]:
        if index >= len(table):
            flask.abort(HTTPStatus.NOT_FOUND)
        row = table.row(index, named=True)
        detections = table.filter(pl.col("source") == pl.lit(row["source"], pl.String))
        with panels_lock:
            _, candidate = next(read_candidates(locate_files(table[index], source)))
            return pack_panels(candidate, row, detections) | {"reason": find_reason(candidate, row)}

    @app.post("/import")
    def read_label_file() -> dict[str, Any]:
        """Return a label file's events. The page then saves those that are new to it."""
        return read_import(flask.request.get_data(), log.path.parent, table)

    @app.get("/labels/<int:known_count>")
    def send_new_labels(known_count: int) -> list[Event]:
        return log.events[known_count:]

    @app.post("/labels")
    def add_labels() -> dict[str, Any]:
        log.add(flask.request.get_json())
        return {}

    return app


def _restrict_access(app: flask.Flask, token: str) -> None:
    @app.before_request
    def check_request() -> None:
        """Refuse the machine's other users by the token, and web sites by Host and Origin."""
        request = flask.request
        given_token = request.headers.get("X-Token") or request.args.get("token", "")
        host = request.headers.get("Host", "")
        if not (
            secrets.compare_digest(given_token.encode(), token.encode())
            and urlsplit(f"//{host}").hostname in _OUR_HOSTS
            and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        ):
            flask.abort(
                HTTPStatus.FORBIDDEN, "Open the whole address that candsift review printed."
            )

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response


def _add_error_handlers(app: flask.Flask) -> None:
    """Make the app answer an error with plain text that the page can show."""

    def answer(text: str, status: HTTPStatus) -> flask.Response:
        return flask.Response(text, status, mimetype="text/plain")

    for kind in (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        app.register_error_handler(
            kind, lambda _: answer("the request was not understood", HTTPStatus.BAD_REQUEST)
        )
    app.register_error_handler(
        CandsiftError, lambda error: answer(str(error), HTTPStatus.BAD_REQUEST)
    )
    app.register_error_handler(
        OSError, lambda error: answer(str(error), HTTPStatus.INTERNAL_SERVER_ERROR)
    )
