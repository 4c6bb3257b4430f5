"""What the substrate raises, beside `engramgate.InputError`."""

from collections.abc import Sequence

from engramgate.errors import EngramgateError


class Refused(EngramgateError):
    """A statement broke one of the log's rules, which `rule` names. Nothing was changed."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(rule, reason)
        self.rule = rule
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


class UncitedCopy(Refused):
    """A write copies other tenants' engrams, and does not descend from them.

    Add the ids in `missing` to its parents, after `get` if a colleague was the one who read them.
    With `peers`, some are another operator's. In a batch, `position` counts from 0 to the text.
    """

    def __init__(
        self, missing: Sequence[str], position: int = 0, batch: int = 1, peers: bool = False
    ) -> None:
        which = "this text" if batch == 1 else f"text {position + 1} of {batch}"
        super().__init__(
            "uncited-copy",
            f"{which} copies what another tenant's agent wrote. If it is your own work, write it "
            "as independent, and the resemblance is noted in your log. Otherwise get these engrams"
            f"{' with peers' if peers else ''}, and cite them as its parents: {', '.join(missing)}",
        )
        self.missing, self.position, self.peers = tuple(missing), position, peers
        self.args = (self.missing, position, batch, peers)


class PeerError(EngramgateError):
    """An engram was not found, and a peer that may have it failed. The read is logged."""


class StoreError(EngramgateError):
    """The store cannot be opened or used: it is locked, damaged, too new, full or out of reach.

    After a lost connection to PostgreSQL, the statement is not in the log unless this is an
    `InDoubt`. The store works again once the server is back.
    """


class InDoubt(StoreError):
    """The database was lost during a commit. The statements `ids` are all logged, or none.

    Look, with `get` or in the log, before you repeat the call: a repeated call is a new statement.
    """

    def __init__(self, cause: str, ids: Sequence[str]) -> None:
        super().__init__(cause, tuple(ids))
        self.ids = tuple(ids)

    def __str__(self) -> str:
        more = f" and {len(self.ids) - 1:,} more" if len(self.ids) > 1 else ""
        return (
            f"the statement {self.ids[0]}{more} may or may not be in the log, so look before you "
            f"repeat the call: {self.args[0]}"
        )
