"""The operator's keys: their line is in the database, and the current one's secret in a file."""

from contextlib import suppress
from pathlib import Path

import msgspec

from engramgate.errors import InputError
from engramgate.substrate.errors import StoreError
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.identity import Entropy, Key
from engramgate.substrate.log.statements import Successors
from engramgate.substrate.log.succession import Line, Signatory
from engramgate.substrate.storage.database import Database, put_setting, setting

NEXT = ".next"  # ends the name of a new key's file, until the rotation has committed
_STORES = ".stores"  # ends the name of a file with a line for each store that a key has founded


def pack_successors(line: Line) -> str:
    return msgspec.json.encode(line.successors).decode()


def line_of(first: str, successors: str) -> Line:
    return Line(VerifierKey.of(first), msgspec.json.decode(successors, type=Successors))


class KeyRing:
    """Make it, and call it, within a transaction. A store with no operator yet gets one."""

    def __init__(self, db: Database, path: Path, entropy: Entropy) -> None:
        self._db, self._path, self._next = db, path, path.with_name(path.name + NEXT)
        self._stores = path.with_name(path.name + _STORES)
        identity = setting(db, "operator")
        self.is_new = identity is None
        if identity is None:
            if not path.exists():
                KeyFile(Key.generate(entropy)).save(path)
            if (saved := KeyFile.load(path)).tenant is not None:
                raise InputError(f"{path} holds an agent's key, not an operator's")
            put_setting(db, "operator", identity := saved.key.public)
        self.identity: str = identity
        self._known: tuple[str, Signatory] | None = None
        self.current()

    def note_founding(self, store: str) -> None:
        """For a key file outside a store's folder, which a second store may be given by mistake."""
        with suppress(OSError), self._stores.open("a", encoding="utf-8") as file:
            print(self.identity, ascii(store), file=file)

    def _refuse_if_shared(self) -> None:
        with suppress(OSError):
            if self._stores.read_bytes().count(self.current().key.public.encode()) > 1:
                raise InputError(
                    f"{self._path} has founded several stores, listed in {self._stores.name}, and "
                    "a rotation destroys it; give this store a copy of the file, and rotate that"
                )

    def current(self) -> Signatory:
        """Another process may have rotated the key."""
        successors = setting(self._db, "successors") or "[]"
        if self._known is None or self._known[0] != successors:
            line = line_of(self.identity, successors)
            self._known = successors, Signatory(line, self._secret_of(line.current))
        return self._known[1]

    def _secret_of(self, key: VerifierKey) -> Key:
        # In this order, as the first may be renamed to the second at any moment.
        if (found := self._waiting()) is None or found.public != key.public.hex():
            found = KeyFile.load(self._path).key
        if found.public != key.public.hex():
            raise StoreError(
                f"{self._path} is not the key that this store's logs name; "
                "if the key was rotated on another host, copy its key file here"
            )
        return found

    def _waiting(self) -> Key | None:
        with suppress(InputError):
            return KeyFile.load(self._next).key
        return None

    def rotate(self, key: Key) -> Signatory:
        """Once this has committed, `settle` destroys the old key."""
        self.settle()
        self._refuse_if_shared()
        successor = self.current().succeeded_by(key)
        KeyFile(key).save(self._next)
        put_setting(self._db, "successors", pack_successors(successor.line))
        return successor

    def settle(self) -> None:
        """Finishes a rotation that committed, or clears away one that did not."""
        if (waiting := self._waiting()) is None:
            return
        try:
            if waiting.public == self.current().key.public:
                self._next.replace(self._path)
            else:
                self._next.unlink()
        except FileNotFoundError:
            pass  # another process was first
        except OSError as error:
            raise StoreError(f"cannot replace {self._path}: {error.strerror}") from None
