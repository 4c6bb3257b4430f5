import runpy
from pathlib import Path

from engramgate.probes.runner.capabilities import CONTRACT

maker = runpy.run_path(str(Path(__file__).with_name("contract_page.py")))
PAGE = maker["PAGE"].read_text()


def test_the_page_is_up_to_date():
    assert maker["filled"](PAGE) == PAGE, "run: python tests/probes/contract_page.py"


def test_the_page_has_each_method_once():
    listed = " ".join(maker["TABLE"].findall(PAGE)).split()
    assert sorted(listed) == sorted(CONTRACT)
