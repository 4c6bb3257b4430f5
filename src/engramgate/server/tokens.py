"""Bearer tokens, kept as hashes with the store. Each stands for one key of one agent.

A folder has them in tokens.json, readable by its owner only, and PostgreSQL has the same JSON in a
table. If it is damaged, every token is refused.
"""

import hashlib
import hmac
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from engramgate.errors import InputError
from engramgate.substrate import Agent, Substrate
from engramgate.substrate.keyfile import save_privately
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.homes import Home

FILE = "tokens.json"
FORMAT = 1


class Token(msgspec.Struct, frozen=True):
    """A token is 256 random bits, so a plain hash of it cannot be searched.

    A relative `key_file` is within the store's folder, as a backup has it.
    """

    sha256: str
    tenant: str
    agent: str
    public_key: str
    key_file: str
    created_ms: int

    @property
    def id(self) -> str:
        return self.sha256[:12]


class _Versioned(msgspec.Struct):
    format_version: int


class _Stored(_Versioned):
    tokens: list[Token]


class Tokens:
    """Reads the file anew at each call, so that a running server sees each change."""

    def __init__(self, store: Path) -> None:
        self._path = store.absolute() / FILE

    def all(self) -> list[Token]:
        try:
            return _decoded(self._path.read_bytes(), self._path)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from None

    def find(self, secret: str) -> Token | None:
        digest = _digest(secret).encode()
        return next((t for t in self.all() if hmac.compare_digest(t.sha256.encode(), digest)), None)

    def key_file(self, token: Token) -> Path:
        return self._path.parent / token.key_file

    def agent(self, store: Substrate, token: Token) -> Agent:
        """Raises `InputError` or `Refused` unless the token's own key is there, and still valid."""
        agent = store.load_agent(path := self.key_file(token))
        if (agent.tenant, agent.name) != (token.tenant, token.agent):
            raise InputError(f"{path} now holds another agent's key")
        if agent.key.public != token.public_key:
            raise InputError(f"{path} now holds another key")
        return agent

    def add(self, agent: Agent, key_file: Path) -> tuple[Token, str]:
        """Also returns the token itself, which is kept nowhere."""
        secret = f"engramgate_{secrets.token_urlsafe(32)}"
        whose = (agent.tenant, agent.name, agent.key.public, str(key_file.absolute()))
        token = Token(_digest(secret), *whose, time.time_ns() // 1_000_000)
        with self._editing() as tokens:
            tokens.append(token)
        return token, secret

    def revoke(self, id: str) -> Token:
        with self._editing() as tokens:
            token = next((each for each in tokens if each.id == id), None)
            if token is None:  # it is not repeated, as it may be a token given by mistake
                raise InputError("no token has that id; `engramgate token list` shows the ids")
            tokens.remove(token)
        return token

    def copy_to(self, other: "Tokens") -> None:
        """They go on reading the key files where those are."""
        moved = [replace(each, key_file=str(self.key_file(each))) for each in self.all()]
        if moved or other.all():
            with other._editing() as tokens:
                tokens[:] = moved

    @contextmanager
    def _editing(self) -> Iterator[list[Token]]:
        """Under a lock, or an addition could write back a token that was just revoked."""
        try:
            with FileLock(self._path.with_suffix(".lock"), timeout=30, mode=0o600):
                tokens = self.all()
                yield tokens
                save_privately(self._path, encoded(tokens))
        except Timeout:
            raise InputError(f"another process is changing {self._path}; try again") from None
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None


class _InDatabase(Tokens):
    """For all of a store's hosts. Each needs the agents' key files, at the same paths."""

    def __init__(self, db: Database, name: str) -> None:
        super().__init__(Path())
        self._db, self._name = db, f"the table of tokens in {name}"

    def all(self) -> list[Token]:
        with self._db.transaction(write=False):
            return self._stored()

    def _stored(self) -> list[Token]:
        raw = self._db.one("SELECT content FROM tokens")
        return _decoded(raw, self._name) if raw else []

    @contextmanager
    def _editing(self) -> Iterator[list[Token]]:
        with self._db.transaction():
            self._db.lock("tokens")
            yield (tokens := self._stored())
            self._db.run("UPDATE tokens SET content = ?", (encoded(tokens),))


def tokens_in(home: Home, db: Database) -> Tokens:
    return Tokens(home.folder) if home.folder else _InDatabase(db, home.name)


def tokens_of(store: Substrate) -> Tokens:
    return tokens_in(store._home, store._db)


def _decoded(raw: bytes, where: object) -> list[Token]:
    try:
        version = msgspec.json.decode(raw, type=_Versioned).format_version
        if version != FORMAT:
            raise InputError(f"{where} has format {version}; this release reads {FORMAT}")
        return msgspec.json.decode(raw, type=_Stored).tokens
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"{where} is not a file of tokens: {error}") from None


def encoded(tokens: list[Token]) -> bytes:
    try:
        return msgspec.json.format(msgspec.json.encode(_Stored(FORMAT, tokens))) + b"\n"
    except UnicodeError:
        raise InputError("the key file's path is not UTF-8; move the file") from None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
