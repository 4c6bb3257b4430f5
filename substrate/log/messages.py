"""What one operator owes another. A message waits in the outbox until it is acknowledged."""

from typing import Annotated

from msgspec import Meta

from engramgate.substrate.log.statements import Cause, Count, Hash, Ids, Name, Record

# By how much two operators' clocks may differ. Beyond it they refuse each other's requests.
SKEW_MS = 300_000


class Named(Record):
    """What a QNFT is made from, beside its scope."""

    name: Name
    cause: Cause


class Cited(Record, tag="citation"):
    """The sender's `tenant` cited these engrams, which are one tenant's, in its entry `seq`."""

    cited: Annotated[Ids, Meta(min_length=1)]
    tenant: Named
    agent: Named
    seq: Count
    engram: Hash
    step: Hash | None


class Withdrawn(Record, tag="withdrawal"):
    """The entry `seq` of its owner's log closed this engram to the receiver, or erased it."""

    engram: Hash
    seq: Count
    erased: bool


Message = Cited | Withdrawn
