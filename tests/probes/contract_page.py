"""Fills the tables of docs/contract.md from the contract and the table of operations.

After a change to either, run: python tests/probes/contract_page.py
"""

import inspect
import re
from pathlib import Path

import engramgate.probes.operations  # noqa: F401
from engramgate.probes.runner.capabilities import CONTRACT, companions, parameters, returned

PAGE = Path(__file__).parents[2] / "docs" / "contract.md"
TABLE = re.compile(r"<!-- methods: (.*) -->\n(?:\n(?:\|.*\n)+)?")


def row(method):
    signature = f"{method}({', '.join(parameters(method))})"
    if returned(method) is not object:
        answer = inspect.formatannotation(returned(method))
        signature += " -> " + re.sub(r"(\w+\.)+", "", answer).replace("|", r"\|")
    meaning = " ".join(inspect.getdoc(CONTRACT[method]).split())
    if needs := companions(method, frozenset({method})):
        *first, last = (f"`{name}`" for name in needs)
        meaning += f" Needs {', '.join(first) + ' and ' if first else ''}{last}."
    return f"| `{signature}` | {meaning} |\n"


def filled(page):
    def table(marker):
        rows = "".join(map(row, marker[1].split()))
        return f"<!-- methods: {marker[1]} -->\n\n| Method | Meaning |\n| --- | --- |\n{rows}"

    return TABLE.sub(table, page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text()))
