"""Define `candsift review`, which makes or serves the page for labelling candidates."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from candsift.cli import options
from candsift.cli.inputs import choose_inputs
from candsift.cli.messages import exit_if_problems, format_count

if TYPE_CHECKING:
    from werkzeug.serving import BaseWSGIServer

log = logging.getLogger(__name__)

_DEFAULT_CANDIDATES_IN_A_FILE = 1000
# At 12 kB a candidate, a longer page would be more than a browser can hold as one text.
_MOST_CANDIDATES_IN_A_FILE = 30_000
_DEFAULT_PAGE = Path("review.html")
_DEFAULT_LABEL_FILE = Path("labels.csv")
# The server answers only those who have its address, which holds this many random bytes.
_TOKEN_BYTES = 24


def review(
    inputs: options.RankedInputs = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the page to this file. [default: review.html]",
        ),
    ] = None,
    serve: Annotated[
        bool,
        Option(
            "--serve",
            help="Run a web server for the page instead of writing a file. Each label is then "
            "saved at once in the first --labels file, or else in labels.csv.",
        ),
    ] = False,
    port: Annotated[
        int,
        Option(
            min=0,
            max=65535,
            metavar="N",
            help="With --serve, listen on this port. [default: any free port]",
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
        Option(
            min=1,
            metavar="N",
            help="Show only the best N candidates. [default: 1000, or all with --serve]",
        ),
    ] = None,
    reviewer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Record this person's name with each new label. "
            "[default: with --serve, your login name]",
        ),
    ] = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Label candidates by eye, in a web page.

    The page is a single file, which you can open in a browser with no server and no network. For
    long work, use --serve instead, so that each label is saved to a file as soon as you give it.

    \b
    Example:
      candsift review ranked.csv --top 500
      candsift review ranked.csv --serve --labels labels.csv
    """
    if serve and output:
        raise BadParameter(
            "A served page is not written to a file. Give either -o or --serve.", param_hint="-o"
        )
    if not serve:
        output = output or _DEFAULT_PAGE
        top = top or _DEFAULT_CANDIDATES_IN_A_FILE
        if top > _MOST_CANDIDATES_IN_A_FILE:
            raise BadParameter(
                f"A page in a file can hold at most {_MOST_CANDIDATES_IN_A_FILE:,} candidates. "
                "To review more, use --serve.",
                param_hint="--top",
            )
    if serve and not labels:
        labels = [_DEFAULT_LABEL_FILE]

    import getpass
    import secrets
    import threading

    from candsift import outputs
    from candsift.cli.labelled_inputs import LabelOptions
    from candsift.cli.output_checks import check_outputs
    from candsift.cli.ranked_inputs import RankingRequest, are_all_lists, load_ranked_list
    from candsift.cores import count_workers
    from candsift.extraction.first_run import compile_once, load_kernels
    from candsift.labels.files import choose_current_labels, match_events
    from candsift.lists.filters import Filters
    from candsift.review import label_log
    from candsift.review.listing import REVIEW_COLUMNS, make_review_table
    from candsift.review.page import make_page_settings, write_review
    from candsift.sifting.source_labels import add_labels

    # The request is given no labels. They are matched below, because the page needs their history.
    label_options = LabelOptions.parse(labels, column=label_column, positive=positive, moved=moved)
    if unlabelled:
        label_options.require_files("--unlabelled")
    check_outputs([(output, outputs.REVIEW_PAGE)], [*(inputs or []), *label_options.files], force)
    request = RankingRequest(
        inputs=choose_inputs(inputs),
        filters=Filters(
            new_only=new_only,
            unflagged=unflagged,
            unlabelled=unlabelled,
            min_score=min_score,
            sources=source,
            one_per_group=one_per_group,
            top=top,
        ),
        model=model,
        catalogs=catalog,
        jobs=jobs,
        accepts_lists=True,
        list_columns=REVIEW_COLUMNS,
    )
    compile_once(jobs)
    if serve and are_all_lists(request.inputs):
        # The kernels load while the list is read, so that the first panels need not wait. Other
        # inputs need worker processes, which cannot safely be forked while a thread is running.
        threading.Thread(target=load_kernels, daemon=True).start()
    ranked = load_ranked_list(request)

    table = make_review_table(ranked.rows)
    if serve:
        label_log.prepare_log(label_options.files[0])
    label_files = label_options.read_for_display()
    events = []
    if label_files:
        moves = label_options.moved_folders.items()
        matched = match_events(label_files, table, moves, must_match=False)
        events = label_log.select_starting_events(matched, table)
        table = add_labels(table, choose_current_labels(matched, label_files, len(table))["label"])
    kept = request.filters.apply(table)

    first_input = request.first_input
    if output:
        settings = make_page_settings(output.stem, len(table), events, reviewer or "")
        failed = write_review(kept, table, first_input, output, settings, count_workers(jobs))
        log.info(
            "Wrote %s, which shows %s of %s. Open it in a web browser.",
            output,
            f"{len(kept):,}",
            format_count(len(table), "candidate"),
        )
        exit_if_problems(ranked.problem_count + failed)
    else:
        from candsift.review.server import make_review_app, start_server

        log_file = label_options.files[0]
        saved_labels = label_log.LabelLog(log_file, events)
        settings = make_page_settings(
            first_input.stem, len(table), [], reviewer or getpass.getuser()
        )
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        app = make_review_app(kept, table, first_input, saved_labels, settings, token)
        _serve(start_server(app, port), token, log_file)


def _serve(server: "BaseWSGIServer", token: str, log_file: Path) -> None:
    """Print the page's address and how to reach it, then answer requests until interrupted."""
    import getpass
    import shlex
    import socket

    _, port = server.socket.getsockname()
    login = shlex.quote(f"{getpass.getuser()}@{socket.gethostname()}")
    print(f"http://127.0.0.1:{port}/?token={token}", flush=True)
    log.info(
        "Open that address in a web browser. Your labels are saved in %s. "
        "Press Ctrl-C to stop the server.",
        log_file,
    )
    log.info(
        "If your browser is on another machine, first run this there: ssh -N -L %d:127.0.0.1:%d %s",
        port,
        port,
        login,
    )
    server.serve_forever()
