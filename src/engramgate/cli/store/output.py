"""What a store command prints: lines that are safe in a terminal, or one JSON object."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import wraps
from typing import TYPE_CHECKING

from engramgate._readable import one_line, utc
from engramgate.cli.exits import NO_CONCLUSION, discard, exit_with, warn
from engramgate.cli.store.location import Location

if TYPE_CHECKING:
    from engramgate.substrate import Failure, Hit, Receipt

FORMAT_VERSION = 1


def guarded(command: Callable[..., int | None]) -> Callable[..., None]:
    """Gives a command the program's exit statuses and one-line refusals."""

    @wraps(command)
    def run(**arguments: object) -> None:
        def body() -> int:
            status = None
            try:
                status = command(**arguments)
                sys.stdout.flush()
            except BrokenPipeError:  # `| head` has seen enough
                discard(sys.stdout)
            return status or 0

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


def say_what_stays(store: Location) -> None:
    """After an erasure."""
    if store.is_url:
        warn(
            "PostgreSQL keeps erased texts in dead rows until `store compact`, also on replicas, "
            "and after that in its write-ahead log and in backups"
        )


def failure_records(failures: Sequence["Failure"]) -> list[dict[str, object]]:
    return [asdict(failure) for failure in failures]


def status_after(failures: Sequence["Failure"], outcome: str) -> int:
    """Names each peer or witness that failed, on stderr. A witness may fail for every log."""
    counts = Counter(failure.name for failure in failures)
    first = {failure.name: failure for failure in reversed(failures)}
    for name, count in counts.items():
        more = f" (and {count - 1:,} more: see --json)" if count > 1 else ""
        warn(f"{outcome} {first[name]}{more}")
    return NO_CONCLUSION if failures else 0


def byline(agent: str, tenant: str, operator: str | None) -> str:
    return f"{agent} of {tenant}" + ("" if operator is None else f" at the peer {operator}")


def hit_lines(hit: "Hit") -> Iterator[str]:
    score = "" if hit.score is None else f"  score {hit.score:.2f}"
    yield f"{hit.id}  {byline(hit.author, hit.tenant, hit.operator)}  {hit.visibility}{score}"
    if hit.key is not None:
        yield f"  fact {hit.key}  {utc(hit.time_ms)}"
    if hit.origin.tags:
        yield f"  tags {', '.join(hit.origin.tags)}"
    # The bar keeps a text from passing for another hit's heading.
    yield from (f"  | {line}" for line in hit.text.split("\n"))
