import ast
import importlib
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "sims" / "notebooks"
# For each notebook: how many figures it draws, and what its variables must show afterwards.
EXPECTED = {
    "1-when-patterns-surface": (3, "len(null) == 3 and passed.any(axis=None)"),
    "2-what-moves-the-threshold": (2, "len(cells) == 12 and len(line) == len(VALUES)"),
    "3-architectures-and-collusion": (2, "alarms.fooled.iloc[0] < 0.5 < alarms.fooled.iloc[-1]"),
    "4-your-own-process-and-detector": (1, "alarmed.loc['significant'].tolist() == [1, 0]"),
    "5-replay-a-history": (
        1,
        "patterns.status[0] == 'significant' and '503' in patterns.examples[0][0]",
    ),
}
NOTEBOOKS = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem)


@pytest.mark.long
@NOTEBOOKS
def test_it_runs_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    figures, claim = EXPECTED[path.stem]
    book = nbformat.read(path, 4)
    book.cells.insert(1, nbformat.v4.new_code_cell("REPLICATIONS = 6\nSCENARIO['tenants'] = 50"))
    book.cells.append(nbformat.v4.new_code_cell(f"assert {claim}"))
    NotebookClient(book, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in book.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == figures


@NOTEBOOKS
def test_it_is_stored_clean_and_uses_public_names(path):
    cells = nbformat.read(path, 4).cells
    assert cells[0].metadata.tags == ["parameters"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    for node in ast.walk(ast.parse(code.replace("%matplotlib inline", ""))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("engramgate"):
            public = importlib.import_module(node.module).__all__
            assert {alias.name for alias in node.names} <= set(public)
