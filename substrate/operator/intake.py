"""The work on a submission that needs no lock: its signature, its content, its vector."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from engramgate.errors import InputError
from engramgate.substrate.embedders import Embedder, Vectors, unit_vectors
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import contents as c
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.rules import Signature
from engramgate.substrate.pacing import paced
from engramgate.substrate.records import Failure

MAX_BATCH = 10_000


@dataclass
class FromPeers:
    """What peers gave for one read. It is checked, and its copies are stored."""

    answered: dict[str, bool] = field(default_factory=dict)  # by the first key of each one asked
    failures: list[Failure] = field(default_factory=list)
    given: dict[str, float] = field(default_factory=dict)  # in a search, with this store's scores
    gone: set[str] = field(default_factory=set)  # asked for by id, and not given
    behind: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a withheld one's ancestors


@dataclass(slots=True)
class Opened:
    statement: s.Statement
    sig: str
    signature: Signature
    roles: s.RolesBody | None = None
    content: s.Record | None = None
    raw_content: bytes = b""
    salt: bytes = b""
    vector: Vectors | None = None
    from_peers: FromPeers | None = None


def take_in(submissions: Sequence[s.Submission], embedder: Embedder) -> list[Opened]:
    if len(submissions) > MAX_BATCH:
        raise InputError(f"a batch holds at most {MAX_BATCH} writes, not {len(submissions)}")
    batch = [_open(each) for each in paced(submissions)]
    wanted = [(each, text) for each in batch if (text := _to_embed(each)) is not None]
    if wanted:
        vectors = unit_vectors(embedder, [text for _, text in wanted])
        for (each, _), vector in zip(wanted, vectors, strict=True):
            each.vector = vector
    return batch


def _open(submission: s.Submission) -> Opened:
    signed = s.parse_submission(submission)
    statement = signed.statement
    opened = Opened(statement, signed.sig, Signature.of(statement, signed.sig))
    kind: type[s.Record]
    match statement:
        case s.Write():
            kind = c.EngramContent
        case s.Reasoning():
            kind = c.StepContent
        case s.Read():
            kind = c.REQUESTS[statement.body.op]
        case s.Grant() | s.Reclassification() if statement.body.sealed_roles:
            canonical(submission.content)  # refuses what is not text, before it is hashed
            roles = c.parse_content(submission.content, c.RolesContent).roles
            opened.roles = _as_sealed(roles, statement.body)
            return opened
        case _:
            return opened
    opened.content, opened.raw_content = c.open_content(submission, statement.body.commitment, kind)
    opened.salt = bytes.fromhex(signed.salt or "")
    if isinstance(statement, s.Write) and isinstance(opened.content, c.EngramContent):
        opened.roles = _as_sealed(opened.content.roles, statement.body)
    return opened


def _as_sealed(roles: s.RolesBody | None, body: s.WithRoles) -> s.RolesBody | None:
    if (roles and roles.seal) != body.sealed_roles:
        raise Refused("commitment", "the content's roles are not those that the statement seals")
    return roles


def _to_embed(opened: Opened) -> str | None:
    match opened.statement, opened.content:
        case _, c.SearchRequest(query=query):
            return query
        case s.Write(body=write), c.EngramContent(text=text) if not write.no_read:
            return text
    return None
