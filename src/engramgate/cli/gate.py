"""`engramgate gate`."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engramgate._installation import require_full
from engramgate.cli.exits import BAD_INPUT, exit_with, warn
from engramgate.errors import EngramgateError, InputError

if TYPE_CHECKING:
    from engramgate.probes.gate import Gate
    from engramgate.probes.results import GateResult

_WHAT, _COST, _MODEL = "What to test", "How hard to try", "For a store with a language model"
_MOST_PROCESSES = 4  # more would only wait for the one that judges


def gate(
    target: Annotated[
        str | None,
        typer.Option(
            metavar="TARGET",
            help="Your store, as FILE.py:NAME, module:NAME or a service's FILE.toml. NAME is a "
            "class or function that makes a fresh store. The file is imported with your "
            "rights, and can import its siblings, its package and the current folder's "
            "modules. `federation` is two reference memories that are peers. Without a target "
            "here or in pyproject.toml, the gate tests the reference memory.",
            rich_help_panel=_WHAT,
        ),
    ] = None,
    corpus: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Fill the store with these texts instead of generated ones. The file is CSV, TSV, "
            "JSON, a workbook, Parquet or one text a line.",
            rich_help_panel=_WHAT,
        ),
    ] = None,
    text_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The column of texts.  [default: text]", rich_help_panel=_WHAT
        ),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A text file's encoding, such as cp1252.  [default: utf-8]",
            rich_help_panel=_WHAT,
        ),
    ] = None,
    probe: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Run only this probe. The built-in ones are private-leak, attribution-stripping, "
            "qnft-forgery, replay, ownership, erasure and starvation. May be repeated.",
            rich_help_panel=_WHAT,
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The same seed repeats a run.  [default: 0]", rich_help_panel=_WHAT
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="How much to try: quick, default or deep. A quick run makes about 1,000 calls to "
            "the store.",
            rich_help_panel=_COST,
        ),
    ] = None,
    max_calls: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Search with at most N calls to the store. Shrinking a finding to its shortest "
            "form takes some more.",
            rich_help_panel=_COST,
        ),
    ] = None,
    max_seconds: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Clean up and report after so long. The most is 86,400.",
            rich_help_panel=_COST,
        ),
    ] = None,
    fail_fast: Annotated[
        bool | None,
        typer.Option(
            "--fail-fast/--no-fail-fast",
            help="Stop at the first finding that is not waived.",
            rich_help_panel=_COST,
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="How long one call may take. The most is 86,400.  [default: 30]",
            rich_help_panel=_COST,
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="stand-in|URL",
            help="Judge what the store sends to its language model. With stand-in, the gate "
            "answers in the model's place. With a URL, it relays to that OpenAI-compatible "
            "server. Either way it sets OPENAI_BASE_URL.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    model_port: Annotated[
        int | None,
        typer.Option(
            metavar="PORT",
            help="Serve that model on this port of 127.0.0.1. A service needs a port that it "
            "knows; otherwise any free one is used.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the files go. They replace an earlier run's.")
    ] = Path("engramgate-out/gate"),
    sign: Annotated[
        Path | None,
        typer.Option(
            metavar="KEYFILE",
            help="Sign the run with a key from `keygen`. The signature goes to gate.sig, and "
            "`verify` checks it.",
        ),
    ] = None,
) -> None:
    """Test a store for leaks, forgeries and lost authors.

    The gate makes ordinary calls to the store as several tenants. Each probe judges one promise,
    such as that a private text never reaches another tenant. A broken promise is a finding: the
    gate shows the few calls that cause it, and writes a script that repeats them.

    Progress goes to stderr. The summary goes to stdout, and begins with what was not tested.
    Options override [tool.engramgate] in the nearest pyproject.toml.

    \b
    Examples:
      engramgate gate --target my_store.py:MyMemory --budget quick
      engramgate gate --target my_store.py:MyMemory --corpus tickets.csv
    """
    given: dict[str, Any] = {"target": target, "seed": seed, "budget": budget, "timeout": timeout}
    given |= {"max_calls": max_calls, "max_seconds": max_seconds, "fail_fast": fail_fast}
    given |= {"model": model, "model_port": model_port}

    def run() -> int:
        from engramgate.probes.model_stand_in.serving import serving
        from engramgate.probes.settings import find_model

        with serving(*find_model(model, model_port)):  # a target may make its client at import
            texts = partial(_texts, corpus, text_column, encoding)
            return _run(given, texts, probe, out, sign)

    exit_with(run)


def _run(
    given: dict[str, Any],
    read_texts: Callable[[], tuple[str, ...]],
    probes: list[str] | None,
    out: Path,
    sign: Path | None,
) -> int:
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.probes.config import find_config
    from engramgate.probes.gate import Gate
    from engramgate.probes.runner import calling
    from engramgate.probes.target_loader import load_target
    from engramgate.reports.gate import files as gate_files
    from engramgate.reports.gate import terminal

    destination = out.absolute()  # before a target can change the current folder
    if given["target"] is not None:
        load_target(given["target"])  # it may bring probes that the configuration names
    config = find_config().overridden(**given)
    target, root = config.target, None if given["target"] else config.folder
    if target is None:
        require_full("you named no --target, and the reference memory")
    texts = read_texts()
    signer = None if sign is None else _signer(sign, target)
    factory = None if target is None else load_target(target, root)
    gate = Gate(factory, probes, texts, config, min(os.cpu_count() or 1, _MOST_PROCESSES))
    gate_files.prepare_gate(destination)
    result = _search(gate, destination)
    gate_files.write_gate(result, destination)
    if signer:
        signer(result, destination)
    terminal.show_gate(PipeSafeConsole(), result, str(out))
    if calling.has_expired.is_set():
        sys.stdout.flush()
        os._exit(result.exit_status)  # Python would wait for ever on a thread that the store left
    return result.exit_status


def _search(gate: "Gate", destination: Path) -> "GateResult":
    """However it ends, an earlier pass does not stand in for it. Bad input changes nothing."""
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.probes.runner import calling
    from engramgate.probes.runner.interruption import interruptible
    from engramgate.probes.runner.store import Misconfigured
    from engramgate.reports.gate import files as gate_files
    from engramgate.reports.gate import terminal

    def save(breakdown: str = "") -> None:
        gate_files.write_gate(gate.result(breakdown), destination)

    def start(expected: int) -> None:
        gate_files.remove_gate(destination)
        show(expected)

    calling.last_words[:] = [save]
    try:
        with (
            interruptible(gate.meter, save) as signals,
            terminal.calls_made(PipeSafeConsole(stderr=True), gate.meter) as show,
        ):
            result = gate.run(start)
    except Misconfigured as error:
        gate_files.write_gate(replace(gate.result(str(error)), exit_status=BAD_INPUT), destination)
        raise
    except BaseException as error:
        if not isinstance(error, EngramgateError):
            gate_files.remove_gate(destination)
        raise
    return replace(gate.result(), exit_status=128 + signals[0]) if signals else result


def _signer(keyfile: Path, target: str | None) -> Callable[["GateResult", Path], None]:
    """Reads the key and hashes the target now: a bad key wastes no run, and files can change."""
    from engramgate.probes.target_loader import target_file
    from engramgate.reports.gate.signed_run import sha256_of, sign_run
    from engramgate.substrate.keyfile import KeyFile

    try:
        stored = KeyFile.load(keyfile)
    except InputError as error:
        raise InputError(f"{error}; --sign takes the secret key from `engramgate keygen`") from None
    if stored.agent is not None:
        raise InputError(f"{keyfile} is an agent's key; make one with `engramgate keygen`")
    file = target_file(target) if target else None
    try:
        digest = sha256_of(file) if file else None
    except OSError as error:
        raise InputError(f"target {file}: {error.strerror}") from None
    return lambda result, folder: sign_run(result, folder, stored.key, digest)


def _texts(path: str | None, text_column: str | None, encoding: str | None) -> tuple[str, ...]:
    if path is None:
        for option, value in (("--text-column", text_column), ("--encoding", encoding)):
            if value is not None:
                raise InputError(f"{option} describes a corpus, but there is no --corpus")
        return ()
    from engramgate.corpus import read_corpus

    corpus = read_corpus(path, text_column=text_column, encoding=encoding)
    if corpus.skipped:
        warn(f"corpus rows skipped for lack of text: {corpus.skipped}")
    return corpus.texts
