"""A database's URL. No message here repeats it, as a password may be anywhere in a bad one."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from engramgate._readable import DATABASE_URL, without_password
from engramgate.errors import InputError
from engramgate.substrate.errors import StoreError

# Unless the URL says otherwise. A host that has vanished is noticed within half a minute.
_DEFAULTS = {
    "application_name": "engramgate",
    "target_session_attrs": "primary",  # also to read: a standby knows nothing of its locks
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_FORM = "postgresql://user:password@host:5432/database"


class Address:
    """`options` are for psycopg, and hold the password."""

    def __init__(self, url: str) -> None:
        scheme = DATABASE_URL.match(url)
        if scheme is None or not scheme[0].endswith("//"):
            raise InputError(f"a database's URL is text, not a Path, and reads {_FORM}")
        rest = url[url.index("//") + 2 :]
        if "@" in rest and re.search(r"[@/?]", rest.rpartition("@")[0]):
            raise InputError(
                "in the database's URL, write @ as %40, / as %2F and ? as %3F, "
                "except for the @ before the host"
            )
        try:
            given = conninfo_to_dict(f"postgresql://{rest}")
        except (psycopg.Error, UnicodeError):
            raise InputError(
                f"cannot read the database's URL, which should be like {_FORM}; "
                "check its parameters' names, and write % as %25"
            ) from None
        if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise InputError(f"the port in the database's URL is no number; write {_FORM}")
        self.name = without_password(url)
        self.options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}

    def connect(self) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(autocommit=True, **self.options)
        except psycopg.Error as error:
            raise StoreError(f"cannot connect to {self.name}: {said_by(error)}") from None


def one(connection: psycopg.Connection[Any], sql: str, *parameters: object) -> Any:
    row = connection.execute(sql, parameters or None).fetchone()
    return row and row[0]


def said_by(error: psycopg.Error) -> str:
    """Its first line. The rest may quote a row."""
    return " ".join(str(error).partition("\n")[0].removeprefix("connection failed:").split())
