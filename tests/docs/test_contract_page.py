import re
import runpy
from pathlib import Path

from engramgate.probes.runner.capabilities import ATTRIBUTES, CONTRACT

maker = runpy.run_path(str(Path(__file__).with_name("contract_page.py")))
PAGE = maker["PAGE"].read_text()


def test_the_page_is_up_to_date():
    assert maker["filled"](PAGE) == PAGE, "run: python tests/docs/contract_page.py"


def test_the_page_has_each_method_and_attribute_once():
    assert sorted(re.findall(r"^\| `(\w+)\(", PAGE, re.M)) == sorted(CONTRACT)
    assert sorted(re.findall(r"^\| `(\w+) = ", PAGE, re.M)) == sorted(ATTRIBUTES)
