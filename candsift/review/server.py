"""The review page's server: for one user's own browser, on this machine or through `ssh -L`."""

import json
import logging
import secrets
import socket
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import flask
import polars as pl
from werkzeug.serving import BaseWSGIServer, make_server

from candsift.errors import CandsiftError
from candsift.lists.source_reasons import find_reason
from candsift.pages.templates import render_page
from candsift.review.label_log import LabelLog
from candsift.review.listing import make_list_entries, run_query
from candsift.review.page import TEMPLATE
from candsift.review.panels import pack_panels
from candsift.tables.candidate_files import locate_files, read_candidates
from candsift.tables.candidate_index import CandidateIndex

LOOPBACK = "127.0.0.1"
# Any port will do, as a tunnel may use another. A name that is not here may be someone else's.
_OUR_HOSTS = (LOOPBACK, "localhost", "::1")
_ROWS_A_BATCH = 2000
_MOST_REQUEST_BYTES = 256 << 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def start_server(app: flask.Flask, port: int) -> BaseWSGIServer:
    # Its log of requests would show the token.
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
    """`shown` are rows of a `make_review_table`. A candidate is asked for by row, never by path."""
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MOST_REQUEST_BYTES
    _guard(app, token)
    drawing = threading.Lock()

    @lru_cache(maxsize=8)  # So that batches follow on, although labelling changes what would pass.
    def order_of(query: str) -> pl.Series:
        return run_query(shown, json.loads(query))

    @app.get("/")
    def page() -> str:
        served = {"events": list(log.events), "token": token, "labelFile": str(log.path)}
        return render_page(TEMPLATE, page=settings | served)

    @app.post("/list")
    def batch() -> dict[str, Any]:
        asked = flask.request.get_json()
        order, start = order_of(json.dumps(asked["query"])), max(int(asked["start"]), 0)
        rows = table[order.slice(start, _ROWS_A_BATCH)]
        return {"candidates": make_list_entries(rows), "passing": len(order), "size": _ROWS_A_BATCH}

    @app.get("/panels/<int:row>")
    def panels(row: int) -> dict[str, Any]:
        if row >= len(table):
            flask.abort(404)
        own = table.row(row, named=True)
        detections = table.filter(pl.col("source") == pl.lit(own["source"], pl.String))
        with drawing:
            _, content = next(read_candidates(locate_files(table[row], source)))
            return pack_panels(content, own, detections) | {"reason": find_reason(content, own)}

    @app.post("/find")
    def find() -> list[str | None]:
        """The key of the candidate that each path in an imported file means."""
        index = CandidateIndex(table)
        fits = (index.at_path(str(path), log.path.parent) for path in flask.request.get_json())
        return [
            table["id"][rows[0]] or table["path"][rows[0]] if rows and index.are_one(rows) else None
            for rows in fits
        ]

    @app.get("/labels/<int:known>")
    def later_labels(known: int) -> list[dict[str, str]]:
        return log.events[known:]

    @app.post("/labels")
    def add_labels() -> dict[str, Any]:
        log.add(flask.request.get_json())
        return {}

    return app


def _guard(app: flask.Flask, token: str) -> None:
    @app.before_request
    def refuse_strangers() -> None:
        """The token keeps out the machine's other users; Host and Origin keep out web pages."""
        request = flask.request
        given = request.headers.get("X-Token") or request.args.get("token", "")
        host = request.headers.get("Host", "")
        if not (
            secrets.compare_digest(given.encode(), token.encode())
            and urlsplit(f"//{host}").hostname in _OUR_HOSTS
            and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        ):
            flask.abort(403, "Open the whole address that candsift review printed.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    for fault in (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        app.register_error_handler(fault, lambda error: ("That request is not understood.", 400))
    app.register_error_handler(
        OSError, lambda error: flask.Response(str(error), 500, mimetype="text/plain")
    )
