"""A PostgreSQL server with pgvector, on loopback, for the length of a `with` block."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg.conninfo import conninfo_to_dict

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
    with started(programs, durable=durable) as server:
        yield server.dsn


@contextmanager
def started(programs, **options):
    with ExitStack() as cleanup:
        try:
            server = cleanup.enter_context(Server(programs, **options))
            server.create()
        except (OSError, KeyError, subprocess.TimeoutExpired, psycopg.Error) as error:
            raise Unfit(str(error)) from error
        yield server


def url_of(dsn, **changes):
    parts = conninfo_to_dict(dsn) | changes
    hosts = ",".join(f"{parts['host']}:{port}" for port in str(parts["port"]).split(","))
    query = "?options=" + quote(f"-csearch_path={parts['schema']}") if "schema" in parts else ""
    return f"postgresql://{parts['user']}:{parts['password']}@{hosts}/{parts['dbname']}{query}"


def new_schema(dsn):
    """Its name."""
    name = f"store_{secrets.token_hex(8)}"
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return name


def drop_schemas(dsn, names):
    with psycopg.connect(dsn, autocommit=True) as connection:
        for name in names:
            connection.execute(f"DROP SCHEMA {name} CASCADE")


class Server:
    """`host` is where it listens. The roles `app` and `postgres` have the same password."""

    def __init__(self, programs, *, durable=False, host="127.0.0.1"):
        self._programs, self._durable, self.host = programs, durable, host
        self._folder = tempfile.TemporaryDirectory(prefix="engramgate-postgres-")
        self.home = Path(self._folder.name)
        self.password, self.port = secrets.token_hex(16), free_port()
        self._account = server_account(self.home)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._folder, suppress(Unfit):  # it may never have started
            self.run("pg_ctl", "stop", "-m", "immediate")

    @property
    def dsn(self):
        return (
            f"host={self.host} port={self.port} dbname=postgres password={self.password} user=app"
        )

    def admin(self):
        return psycopg.connect(self.dsn, user="postgres", connect_timeout=30, autocommit=True)

    def run(self, program, *arguments):
        command = [self._programs / program, "-D", self.home / "data", *arguments]
        output = {"capture_output": True, "text": True, "errors": "replace"}
        done = subprocess.run(command, cwd=self.home, timeout=120, **output, **self._account)
        if done.returncode:
            log = self.home / "log"
            told = log.read_text(errors="replace")[-2000:] if log.exists() else ""
            raise Unfit(f"{program} failed: {done.stderr}{told}")

    def create(self):
        (file := self.home / "password").write_text(self.password)
        file.chmod(0o644)
        login = ("-U", "postgres", "-A", "scram-sha-256", "--pwfile", file)
        self.run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        if self.host != "127.0.0.1":
            with (self.home / "data/pg_hba.conf").open("a") as rules:
                rules.write("host all,replication all samenet scram-sha-256\n")
        self.start()
        with self.admin() as admin:
            admin.execute("CREATE EXTENSION vector")
            if not admin.execute("SELECT 1 FROM pg_am WHERE amname = 'hnsw'").fetchone():
                raise Unfit("its pgvector is too old to have HNSW indexes")
            # Quicker logins, on a server that has the setting.
            admin.execute(
                """SELECT set_config(name, '1', false) FROM pg_settings
                   WHERE name = 'scram_iterations'"""
            )
            admin.execute(f"CREATE ROLE app LOGIN PASSWORD '{self.password}'")
            admin.execute("GRANT CREATE ON SCHEMA public TO app")
            admin.execute("GRANT CREATE ON DATABASE postgres TO app")

    def start(self):
        options = f"-h {self.host} -p {self.port} -k '' -c fsync={self._durable}"
        self.run("pg_ctl", "start", "-w", "-l", self.home / "log", "-o", options)

    def files_of(self, schema):
        """Of its tables, with their indexes and long values, and of the planner's statistics."""
        sql = """WITH tables AS (
                     SELECT unnest(ARRAY[oid, reltoastrelid]) AS oid FROM pg_class
                     WHERE relnamespace = %s::regnamespace OR relname = 'pg_statistic')
                 SELECT pg_relation_filepath(oid) FROM tables WHERE oid != 0"""
        with self.admin() as admin:
            admin.execute("CHECKPOINT")
            return [self.home / "data" / path for (path,) in admin.execute(sql, (schema,))]

    def kill(self):
        """kill -9 of each of its processes."""
        postmaster = int((self.home / "data/postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)  # so that it starts no more
        children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
        for pid in (doomed := [*map(int, children), postmaster]):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        while any(map(_is_alive, doomed)):
            time.sleep(0.01)
        (self.home / "data/postmaster.pid").unlink()  # its process may not have been reaped

    def follow(self, primary):
        """Becomes its synchronous standby."""
        self.password = primary.password
        self.run("pg_basebackup", "-d", f"{primary.dsn} user=postgres", "-R", "-c", "fast", "-N")
        self.start()
        with primary.admin() as admin:
            admin.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            admin.execute("SELECT pg_reload_conf()")
            is_synchronous = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
            while not admin.execute(is_synchronous).fetchone():
                time.sleep(0.02)


def _is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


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
