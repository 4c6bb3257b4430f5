import csv
import io

import matplotlib
import pandas as pd

from engramgate.reports.simulation.figures import data_uri, drawing
from engramgate.reports.tables import as_csv


def test_a_label_is_never_mathtext_and_no_setting_is_left_changed():
    before = matplotlib.rcParams.copy()
    label = r"$\nosuchsymbol{$"
    with drawing() as figure:
        figure.subplots().barh(["plain", label], [1, 2])
        figure.suptitle(label)
    assert data_uri(figure).startswith("data:image/svg+xml;base64,")
    figure.savefig(io.BytesIO())
    assert matplotlib.rcParams.copy() == before


def test_formulas_stay_text_and_numbers_stay_numbers():
    texts = ["=1+1", "+1", "-1", "@A1", "\t=1", "a\r=1"]
    table = pd.DataFrame({"=name": texts, "n": pd.array([-7, None, 1, 2, 3, 4], dtype="Int64")})
    header, *rows = csv.reader(io.StringIO(as_csv(table), newline=""))
    assert header == ["format_version", "'=name", "n"]
    assert [row[1] for row in rows] == ["'=1+1", "'+1", "'-1", "'@A1", "'\t=1", "a\r=1"]
    assert [row[2] for row in rows[:2]] == ["-7", ""]
    assert list(table["=name"]) == texts
