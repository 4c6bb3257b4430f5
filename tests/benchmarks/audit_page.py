"""Size and load time of an audit report: python tests/benchmarks/audit_page.py [ENTRIES]

The record is made up (half writes in one chain, half reads), so verification is not timed.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from engramgate._readable import utc
from engramgate.reports.audit.page import audit_page
from engramgate.reports.audit.record import Audit
from engramgate.reports.audit.repeat import Paths
from engramgate.reports.audit.rows import Engram, Entry, Grant, Served
from engramgate.substrate import Verification


def made_up(size):
    grant = Grant("ada", "a", "0" * 64, "principal", (), True, "ada", 0)
    verdict, now = Verification(True, size), utc(1_800_000_000_000)
    audit = Audit(
        verification=verdict, vkey="", since=None, tenant="acme", checkpoint="", agents=[grant]
    )
    parents = ()
    for seq in range(0, size, 2):
        id, read = f"{seq:064x}", f"{seq + 1:064x}"
        audit.engrams.append(Engram(id, "acme", "t", "ada", "a", seq, now, "private", parents))
        audit.served.append(Served("a", seq + 1, id))
        audit.entries.append(Entry(seq, now, "ada", "write", id, "wrote an engram"))
        audit.entries.append(Entry(seq + 1, now, "ada", "read", read, "searched the memory"))
        audit.concerns[seq], audit.concerns[seq + 1] = parents, (id,)
        parents = (id,)
    return audit


def timed(name, action):
    start = time.perf_counter()
    action()
    print(f"{name}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    audit = made_up(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "report.html")
        file.write_text(audit_page(audit, Paths("bundle")), encoding="utf-8")
        print(f"size: {file.stat().st_size / 1e6:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        timed("load", lambda: page.goto(file.as_uri()))
        timed("search", lambda: page.fill("#entries-table input", "99998"))
        print(page.inner_text("#left-out"))
