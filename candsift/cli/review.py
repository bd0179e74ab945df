"""candsift review"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from candsift.cli import options

if TYPE_CHECKING:
    from werkzeug.serving import BaseWSGIServer

log = logging.getLogger(__name__)

# At 12 kB each, a longer page would be more than a browser can hold as one text.
_USUAL_CANDIDATES, _MOST_CANDIDATES = 1000, 30_000


def review(
    inputs: options.RankedInputs = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The page. [default: review.html]"),
    ] = None,
    serve: Annotated[
        bool,
        Option("--serve", help="Serve the page, and add each label to the first --labels file."),
    ] = False,
    port: Annotated[
        int,
        Option(
            min=0,
            max=65535,
            metavar="N",
            help="To serve on. [default: a free one]",
            show_default=False,
        ),
    ] = 0,
    labels: options.LabelFiles = None,
    one_per_group: options.OnePerGroup = False,
    new_only: options.NewOnly = False,
    unflagged: options.Unflagged = False,
    unlabelled: options.Unlabelled = False,
    min_score: options.MinScore = None,
    source: options.Sources = None,
    top: Annotated[
        int | None,
        Option(min=1, metavar="N", help="How many to show. [default: 1000; served, all]"),
    ] = None,
    reviewer: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose the labels are. [default: served, your login]"),
    ] = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Label candidates by eye, in a web page.

    The page is one file that needs no server and no network. For long work, serve it instead: each
    label is then written to labels.csv at once.

    \b
    Example:
      candsift review ranked.csv --top 500
      candsift review ranked.csv --serve --labels labels.csv
    """
    if serve and output:
        raise BadParameter("a served page is not written to a file", param_hint="-o")
    if not serve and (top or 0) > _MOST_CANDIDATES:
        raise BadParameter(
            f"a file holds {_MOST_CANDIDATES:,} at most; use --serve", param_hint="--top"
        )
    if unlabelled and not (labels or serve):
        raise BadParameter("it needs labels; give --labels", param_hint="--unlabelled")

    import getpass
    import secrets
    import threading

    from candsift import outputs
    from candsift.cli import steps
    from candsift.cli.listed import listed
    from candsift.cores import count_workers
    from candsift.extraction.first_run import compile_once, load_kernels
    from candsift.labels.files import choose_current_labels, match_events, read_labels_to_show
    from candsift.lists.filters import filter_list
    from candsift.review import label_log
    from candsift.review.listing import REVIEW_COLUMNS, make_review_table
    from candsift.review.page import make_page_settings, write_review
    from candsift.sifting.source_labels import add_labels

    labels, output = labels or [Path("labels.csv")] * serve, output or Path("review.html")
    page = [(None if serve else output, outputs.REVIEW_PAGE)]
    steps.check_outputs(page, [*(inputs or []), *labels], force)
    compile_once(jobs)
    # While a list is read, so that the first panels need not wait. Other inputs may fork workers.
    warm_up = threading.Thread(target=load_kernels, daemon=True).start if serve else None
    ranked, file, unreadable = listed(
        inputs, model, catalog, jobs, new_only=new_only, columns=REVIEW_COLUMNS, meanwhile=warm_up
    )
    whole, folders, events = make_review_table(ranked), steps.parse_moved_folders(moved).items(), []
    if serve:
        label_log.prepare_log(labels[0])
    if files := read_labels_to_show(labels, label_column, positive):
        matched = match_events(files, whole, folders, must_match=False)
        events = label_log.select_starting_events(matched, whole)
        whole = add_labels(whole, choose_current_labels(matched, files, len(whole))["label"])
    shown = filter_list(
        whole,
        one_per_group=one_per_group,
        new_only=new_only,
        unflagged=unflagged,
        unlabelled=unlabelled,
        min_score=min_score,
        sources=source or (),
        top=top or (None if serve else _USUAL_CANDIDATES),
    )
    if serve:
        from candsift.review.server import make_review_app, start_server

        settings = make_page_settings(file.stem, len(whole), [], reviewer or getpass.getuser())
        token, book = secrets.token_urlsafe(24), label_log.LabelLog(labels[0], events)
        app = make_review_app(shown, whole, file, book, settings, token)
        _serve(start_server(app, port), token, labels[0])
        return
    settings = make_page_settings(output.stem, len(whole), events, reviewer or "")
    unreadable += write_review(shown, whole, file, output, settings, count_workers(jobs))
    log.info(
        "%s: shows %s of %s.",
        output,
        f"{len(shown):,}",
        steps.format_count(len(whole), "candidate"),
    )
    steps.finish(unreadable)


def _serve(server: "BaseWSGIServer", token: str, labels: Path) -> None:
    import getpass
    import shlex
    import socket

    port = server.socket.getsockname()[1]
    machine = shlex.quote(f"{getpass.getuser()}@{socket.gethostname()}")
    print(f"http://127.0.0.1:{port}/?token={token}", flush=True)
    log.info("Open that address. Labels go to %s. Ctrl-C stops the server.", labels)
    log.info(
        "From another machine, first run there: ssh -N -L %d:127.0.0.1:%d %s", port, port, machine
    )
    server.serve_forever()
