"""docs/reference/evidence.md, against the faults that `make peers` checks."""

import re
import runpy
from pathlib import Path

FAULTS = runpy.run_path(str(Path(__file__).with_name("known_faults.py")))["FAULTS"]
PAGE = (Path(__file__).parents[2] / "docs/reference/evidence.md").read_text(encoding="utf-8")


def test_it_links_each_known_fault_beside_its_releases():
    rows = re.findall(r"^\| (\S+) (\S+) \|(.*github\.com.*)\| (\S*) ?\|$", PAGE, re.M)
    shown = {
        (f"{repository}#{number}", f"{name}=={version}", f"{name}=={fixed}" if fixed else None)
        for name, version, links, fixed in rows
        for repository, number in re.findall(r"github\.com/(\S+?)/issues/(\d+)", links)
    }
    assert shown == {(fault.report, fault.shows_on, fault.clean_on) for fault in FAULTS}
