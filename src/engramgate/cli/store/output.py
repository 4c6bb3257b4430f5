"""What a store command prints: lines that are safe in a terminal, or one JSON object."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import TYPE_CHECKING

from engramgate._readable import one_line, utc
from engramgate.cli.exits import exit_with

if TYPE_CHECKING:
    from engramgate.substrate import Hit, Receipt

FORMAT_VERSION = 1


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the program's exit statuses and one-line refusals."""

    @wraps(command)
    def run(**arguments: object) -> None:
        def body() -> int:
            try:
                command(**arguments)
                sys.stdout.flush()
            except BrokenPipeError:  # `| head` has seen enough
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0

        exit_with(body)

    return run


def show(as_json: bool, record: Mapping[str, object], lines: Iterable[str]) -> None:
    if as_json:
        print(json.dumps({"format_version": FORMAT_VERSION, **record}))
    else:
        for line in lines:
            print(one_line(line))


def receipt_record(receipt: "Receipt") -> dict[str, object]:
    return {name: getattr(receipt, name) for name in ("id", "seq", "hash", "time_ms")}


def show_receipt(as_json: bool, receipt: "Receipt", done: str, **more: object) -> None:
    show(as_json, receipt_record(receipt) | more, [f"{done} (log entry {receipt.seq})."])


def hit_lines(hit: "Hit") -> Iterator[str]:
    score = "" if hit.score is None else f"  score {hit.score:.2f}"
    yield f"{hit.id}  {hit.author} of {hit.tenant}  {hit.visibility}{score}"
    if hit.key is not None:
        yield f"  fact {hit.key}  {utc(hit.time_ms)}"
    if hit.origin.tags:
        yield f"  tags {', '.join(hit.origin.tags)}"
    # The bar keeps a text from passing for another hit's heading.
    yield from (f"  | {line}" for line in hit.text.split("\n"))
