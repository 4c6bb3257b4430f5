"""Passes the operator's key on, in every log at once."""

from engramgate.substrate.log import statements as s
from engramgate.substrate.log.identity import Key, workspace_key
from engramgate.substrate.log.namespaces import OPERATOR_TENANT
from engramgate.substrate.log.rules import Signature
from engramgate.substrate.log.succession import Line
from engramgate.substrate.operator.intake import Opened
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.storage import logs
from engramgate.substrate.storage.logs import StoredLog


def rotate(parts: Parts, key: Key) -> Line:
    db, keys = parts.db, parts.keys
    with db.transaction(alone=True), Transaction(parts) as transaction:
        old, line = keys.current().key, keys.rotate(key).line
        for tenant in logs.tenants(db):
            transaction.say(tenant.qnft, s.Succession, s.SuccessionBody(line.successors[-1:]))
            if tenant.name == OPERATOR_TENANT:
                transaction.take(_workspace_rotation(StoredLog(db, tenant), old, key))
    with db.transaction():
        keys.settle()
    return line


def _workspace_rotation(log: StoredLog, old: Key, new: Key) -> Opened:
    """The key of the operator's facts follows from the operator's, so it is replaced with it."""
    agent, key = log.actor_named("operator"), workspace_key(old)
    assert agent is not None
    body = s.RotationBody(workspace_key(new).public)
    statement = s.Rotation(1, log.tenant, agent.qnft, key.public, agent.n + 1, body)
    sig = key.sign_statement(statement)
    return Opened(statement, sig, Signature.of(statement, sig))
