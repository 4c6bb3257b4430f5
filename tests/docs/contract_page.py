"""Fills the tables of docs/reference/contract.md from the contract and the table of operations.

After a change to either, run: python tests/docs/contract_page.py
"""

import inspect
import re
from pathlib import Path

import engramgate.probes.checks  # noqa: F401
from engramgate.probes import PROBES, contract
from engramgate.probes.registry import CHECKS, OPERATIONS, origin
from engramgate.probes.runner.capabilities import (
    CONTRACT,
    REQUIRED,
    companions,
    parameters,
    returned,
)

PAGE = Path(__file__).parents[2] / "docs/reference/contract.md"
TABLE = re.compile(r"<!-- (\w+) -->\n(?:\n(?:\|.*\n)+)?")


def signature(method):
    call = f"{method}({', '.join(parameters(method))})"
    if returned(method) is object:
        return call
    answer = (
        "Ids" if returned(method) == contract.Ids else inspect.formatannotation(returned(method))
    )
    return f"{call} -> " + re.sub(r"(\w+\.)+", "", answer).replace("|", r"\|")


def switches(method):
    """The operations that call it, and the probes that draw one that needs it."""
    if method in REQUIRED:
        return "Required"
    kinds = [k for k in OPERATIONS.values() if method in (k.method, *k.needs) and not origin(k)]
    operations = ", ".join(f"`{kind.__name__}`" for kind in kinds if kind.method == method)
    probes = ", ".join(
        name
        for name in PROBES
        if method in CHECKS[name].extras or set(kinds) & set(CHECKS[name].favours)
    )
    return " ".join(filter(None, (operations, probes and f"({probes})")))


def row(method):
    duty = inspect.getdoc(CONTRACT[method]).splitlines()[0]
    if needs := companions(method, frozenset({method})):
        duty += f" Needs {', '.join(f'`{name}`' for name in needs)}."
    return f"| `{signature(method)}` | {duty} | {switches(method)} |\n"


def filled(page):
    def table(marker):
        methods = [name for name in vars(getattr(contract, marker[1])) if name in CONTRACT]
        head = "| Method | Meaning | Switches on |\n|---|---|---|\n"
        return f"<!-- {marker[1]} -->\n\n{head}{''.join(map(row, methods))}"

    return TABLE.sub(table, page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text()))
