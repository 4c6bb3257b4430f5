"""A PostgreSQL server with pgvector, on loopback, for the length of a `with` block."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg

BUILT = Path(__file__).parents[1] / "build" / "postgres" / "bin"


class Unfit(Exception):
    """These programs cannot give the tests a server."""


def find_programs():
    """The folder of pg_ctl and initdb: the setting, else the one that CI installs, else PATH."""
    usual = os.pathsep.join([str(BUILT), *os.get_exec_path()])
    search = os.environ.get("ENGRAMGATE_POSTGRES_BIN") or usual
    found = shutil.which("pg_ctl", path=search)
    return Path(found).resolve().parent if found else None


@contextmanager
def running(programs, *, durable=False):
    """Gives the DSN of an ordinary role that may create tables. A benchmark wants `durable`."""
    with ExitStack() as cleanup:
        home = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="engramgate-postgres-"))
        try:
            dsn = start(programs, Path(home), durable, cleanup)
        except (OSError, KeyError, subprocess.TimeoutExpired, psycopg.Error) as error:
            raise Unfit(str(error)) from error
        yield dsn


def start(programs, home, durable, cleanup):
    password, port, account = secrets.token_hex(16), free_port(), server_account(home)

    def run(program, *arguments):
        command = [programs / program, "-D", home / "data", *arguments]
        output = {"capture_output": True, "text": True, "errors": "replace"}
        done = subprocess.run(command, cwd=home, timeout=120, **output, **account)
        if done.returncode:
            log = (home / "log").read_text(errors="replace") if (home / "log").exists() else ""
            raise Unfit(f"{program} failed: {done.stderr}{log}")

    def stop():
        with suppress(Unfit):  # it may never have started
            run("pg_ctl", "stop", "-m", "immediate")

    (home / "password").write_text(password)
    (home / "password").chmod(0o644)
    login = ("-U", "postgres", "-A", "scram-sha-256", "--pwfile", home / "password")
    run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
    cleanup.callback(stop)
    options = f"-h 127.0.0.1 -p {port} -k '' -c fsync={durable}"
    run("pg_ctl", "start", "-w", "-l", home / "log", "-o", options)
    address = f"host=127.0.0.1 port={port} dbname=postgres password={password}"
    with psycopg.connect(f"{address} user=postgres", connect_timeout=30) as admin:
        admin.execute("CREATE EXTENSION vector")
        if not admin.execute("SELECT 1 FROM pg_am WHERE amname = 'hnsw'").fetchone():
            raise Unfit("its pgvector is too old to have HNSW indexes")
        # Quicker logins, on a server that has the setting.
        admin.execute(
            "SELECT set_config(name, '1', false) FROM pg_settings WHERE name = 'scram_iterations'"
        )
        admin.execute(f"CREATE ROLE app LOGIN PASSWORD '{password}'")
        admin.execute("GRANT CREATE ON SCHEMA public TO app")
    return f"{address} user=app"


def server_account(home):
    """PostgreSQL refuses to run as root, so its programs must be open to `nobody`."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
