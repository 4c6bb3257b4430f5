"""What a gate run leaves: its record, three views of it, and a script for each finding."""

import json
import os
from itertools import count
from pathlib import Path

import msgspec

from engramgate.errors import InputError
from engramgate.probes.results import FORMAT_VERSION, GateResult
from engramgate.reports import folder as output
from engramgate.reports.commands import from_here
from engramgate.reports.gate.junit import gate_junit
from engramgate.reports.gate.markdown import gate_summary
from engramgate.reports.gate.page import gate_page

NAMES = ("gate.json", "report.html", "junit.xml")
SIGNATURE = "gate.sig"
SUMMARY = "summary.md"


def read_gate(path: str | os.PathLike[str]) -> GateResult:
    """Reads a gate.json, or raises `InputError`."""
    try:
        record = json.loads(Path(path).read_bytes())
        version = record.get("format_version") if isinstance(record, dict) else None
        if version != FORMAT_VERSION:
            raise ValueError(f"its format version is {version!r}, not {FORMAT_VERSION}")
        return msgspec.convert(record, GateResult)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a readable gate.json: {error}") from None


def write_gate(result: GateResult, folder: str | os.PathLike[str]) -> None:
    """Writes a run's files in place of an earlier run's. Any other file in the folder is kept."""
    out = Path(folder)
    scripts, near = _scripts(result), from_here(out)
    files = {
        "gate.json": output.as_json(result),
        **scripts,
        "junit.xml": gate_junit(result, near),
        SUMMARY: gate_summary(result, near),
        "report.html": gate_page(result, near),
    }
    prepare_gate(out)
    remove_gate(out)
    for name in scripts:
        _set_aside(out / name)
    output.save(out, files)


def prepare_gate(folder: Path) -> None:
    output.prepare(folder, (*NAMES, SUMMARY, SIGNATURE))


def remove_gate(folder: Path) -> None:
    """Removes an earlier run from a prepared folder, except scripts that were edited since."""
    try:
        scripts = _scripts(read_gate(folder / "gate.json"))
    except InputError:
        scripts = {}
    for name, script in scripts.items():
        file = folder / name
        if file.is_file() and file.read_bytes() == output.encoded(script):
            file.unlink()
    output.remove(folder, (SIGNATURE, SUMMARY, *NAMES))


def _scripts(result: GateResult) -> dict[str, str]:
    scripts = {f.script_name: f.script for probe in result.probes for f in probe.findings}
    for name in scripts:
        if Path(name).name != name or not name.endswith(".py"):
            raise InputError(f"a reproduction's name must be a plain .py file name, not {name!r}")
    return scripts


def _set_aside(file: Path) -> None:
    if file.exists():
        names = (file.with_suffix(f".kept-{number}.py") for number in count(1))
        file.rename(next(name for name in names if not name.exists()))
