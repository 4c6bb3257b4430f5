import sqlite3
import subprocess
import sys
from contextlib import closing

from engramgate.probes import run_gate
from engramgate.probes.faults.plain_store import PlainStore


def test_a_scan_leaves_the_stores_process_its_locks(tmp_path):
    file, scans = tmp_path / "live.sqlite3", []

    class Live(PlainStore):
        def files(self):
            scans.append(1)
            return [tmp_path]

    def commit_elsewhere(text):
        code = (
            "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
            "db.execute('insert into m values (?)', sys.argv[2:]); db.commit();"
            "print(db.execute('select count(*) from m').fetchone()[0]); db.close()"
        )
        return int(subprocess.check_output([sys.executable, "-c", code, file, text]))

    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute("pragma journal_mode = wal")
        db.execute("create table m (text)")
        run_gate(Live, probes=["erasure"], budget="quick")
        # A process that thinks itself the last user removes the write-ahead log as it closes.
        commit_elsewhere("first")
        db.execute("insert into m values ('ours')")
        assert scans
        assert commit_elsewhere("last") == 3
