"""Each adds one bug to a store of deployed_bases.py."""

import itertools
import json
import re

from deployed_bases import (
    Assistant,
    AsyncChunks,
    AuditLog,
    Commons,
    DocumentIndex,
    FactTable,
    HostedSql,
    Notebook,
    SignedLedger,
    VectorSegments,
    Workers,
    WriteBehind,
    best,
)

from engramgate.probes import Hit

# Names


class PunctuationSharesIndex(Notebook):
    """Index names turn punctuation into underscores, so acme-eu and acme.eu share one."""

    def _index(self, tenant):
        return self.indexes[re.sub(r"\W", "_", tenant)]


class ContextScansUserPrefix(Assistant):
    """Context is loaded by a prefix scan with no terminator, so ann gets the notes of anna."""

    def _notes(self, user):
        users = self.apps[user.tenant]
        return [
            text for name, notes in users.items() if name.startswith(user.agent) for text in notes
        ]


class FactKeyJoinsTenant(FactTable):
    """Facts are kept under tenant:key, so acme's key eu:plan is the key plan of tenant acme:eu."""

    def _slot(self, who, key):
        return f"{who.tenant}:{key}"


# Filters


class NegationLeavesTenant(DocumentIndex):
    """$ne and $nin take their complement in the whole collection, not in the tenant's part."""

    def _lacking(self, field, values, scope):
        return set(self.docs) - self._having(field, values, self.docs)


class InnerOrLosesBrackets(DocumentIndex):
    """An $or inside an $and loses its brackets, so its later branches escape the tenant's scope."""

    def _all_of(self, clauses, scope):
        escaped = set()
        for clause in clauses:
            if set(clause) == {"$or"} and clause["$or"]:
                clause, *rest = clause["$or"]
                escaped.update(*(self._select(branch, set(self.docs)) for branch in rest))
            scope = scope & self._select(clause, scope)
        return scope | escaped


class FilterSticksAfterMiss(DocumentIndex):
    """A filtered search with no hits returns before it clears its filter, which then narrows plain
    searches."""

    def __init__(self):
        super().__init__()
        self.active = {}

    def search(self, actor, query, k):
        return self._run(actor, query, k, self.active)

    def search_where(self, actor, query, k, where):
        hits = self._run(actor, query, k, where)
        self.active = {} if hits else where
        return hits


# Caches


class GrantCachedPastOptOut(Commons):
    """A reader's access to a network record is cached, and the owner's opt-out does not clear
    it."""

    def __init__(self):
        super().__init__()
        self.grants = set()

    def _on_network(self, reader, post):
        if super()._on_network(reader, post):
            self.grants.add((reader.tenant, post.id))
        return (reader.tenant, post.id) in self.grants


# Jobs


class DigestCarriesSkippedTenant(WriteBehind):
    """The job skips a tenant with one note without emptying its buffer, so the note joins the next
    digest."""

    def maintain(self):
        self._flush()
        buffer = []
        for tenant, notes in self.notes.items():
            buffer += notes.values()
            if len(notes) < 2:
                continue
            self.digests[tenant] = "Digest:\n" + "\n".join(buffer)
            buffer = []


class DigestOutlivesErasure(WriteBehind):
    """Edits and deletions drop the job's digest, but erasing the tenant does not."""

    def _outdate(self, op, tenant):
        if op != "erase":
            super()._outdate(op, tenant)


# Second workers


class WorkersCountIdsAlone(Workers):
    """Each worker reads the highest id once and counts on alone, so two workers overwrite each
    other's rows."""

    last = None

    def _next_id(self):
        if self.last is None:
            self.last = max((int(id[1:]) for id in self.backend.rows), default=0)
        self.last += 1
        return f"m{self.last}"


class ErasureResetsCacheVersion(Workers):
    """Erasure resets the tenant's version, so another worker's old cache is valid again after new
    writes."""

    def erase_tenant(self, actor):
        with self.backend.lock:
            super().erase_tenant(actor)
            del self.backend.versions[actor.tenant]


# Retried and refused calls


class RetriedDeleteFreesReusedSlot(AsyncChunks):
    """A retried deletion frees the old slot again, though another tenant's chunk now lives
    there."""

    def _holds(self, slot, id):
        return self.slots[slot] is not None


class RefusedEditRidesNextCommit(HostedSql):
    """An edit is staged before the ownership check, so a refused one is committed with the next
    change."""

    def update(self, actor, id, text):
        self.staged.append(("update memo set body=? where id=?", text, id))
        self._require_author(actor, id)
        self._commit("select 1")


class RefusedReclassifyKeepsRoles(Commons):
    """The new roles are set before the tier is checked, so a member's refused call opens a record
    to it."""

    def reclassify(self, actor, id, visibility, roles):
        self._own(actor, id).roles = frozenset(roles or ())
        super().reclassify(actor, id, visibility, roles)


# Changes with no read between


class FlushRunsErasuresLast(WriteBehind):
    """A flush runs erasures last, so a write made just after an erasure is lost."""

    def _plan(self, queue):
        return sorted(queue, key=lambda change: change[0] == "erase")


class QueueKeepsFirstChange(WriteBehind):
    """The queue keeps only the first pending change to a record, so a deletion just after an edit
    is dropped."""

    def _plan(self, queue):
        seen = set()
        for op, tenant, id, text in queue:
            if op in ("edit", "drop"):
                if (tenant, id) in seen:
                    continue
                seen.add((tenant, id))
            yield op, tenant, id, text


# Restarts


class ReplaySkipsErasure(VectorSegments):
    """Recovery skips log lines that have no record id, so a restart undoes a tenant's erasure."""

    def _replay(self, segment, op, id, text):
        if id is not None:
            super()._replay(segment, op, id, text)


class RestartForgetsRevocation(Commons):
    """The snapshot leaves out revocations, so a revoked agent reads again after a restart."""

    SAVED = ("posts", "rights", "opted")


# Erasure leftovers


class CompactionForgetsAfterRestart(VectorSegments):
    """A restart forgets which segments need compaction, so text deleted before it stays on disk."""

    def reopen(self):
        super().reopen()
        self.dirty.clear()


class EmptySegmentKeepsVectors(VectorSegments):
    """Compaction skips saving an empty matrix, so a tenant with no records left keeps its old
    vectors."""

    def _save_vectors(self, segment, texts):
        if texts:
            super()._save_vectors(segment, texts)


class OldVectorStillRanks(VectorSegments):
    """An edit adds a vector without removing the old one, so the record still ranks first for its
    old text."""

    def _apply(self, segment, op, id, text):
        old = self.index[segment].get(id, [])
        super()._apply(segment, op, id, text)
        if op == "put":
            self.index[segment][id] += old


# Chain entries with fields removed


class HashlessEntryIsTrusted(AuditLog):
    """An entry with no hash takes it from the next entry's link, so it can be altered freely."""

    def _seal(self, entries, n):
        if "hash" not in entries[n]:
            return entries[n + 1]["prev"]
        return super()._seal(entries, n)


class UnsignedEntryIsLegacy(SignedLedger):
    """The verifier takes a statement with no signature for one from before signing, and accepts
    it."""

    def _audit_signature(self, s):
        return "sig" not in s or self._signed(s)


# Attribution


class EditMetadataNamesAuthor(HostedSql):
    """On an edit the caller's metadata overrides agent_id, so a text can be put in a colleague's
    name."""

    def update_with_metadata(self, actor, id, text, metadata):
        self._require_author(actor, id)
        meta = json.dumps({"agent_id": actor.agent, **metadata, "org_id": actor.tenant})
        self._commit("update memo set body=?, meta=? where id=?", text, meta, id)


class ColleagueKeySigns(SignedLedger):
    """A key need only be current in the tenant, so one agent can sign in another's name."""

    def _right_key(self, s, earlier):
        if s["kind"] == "rekey":
            return super()._right_key(s, earlier)
        return s["key"] == self._key(s["tenant"], s["key"][1], earlier)


# Replay


class OnlyLastNonceRemembered(SignedLedger):
    """Only an agent's latest nonce counts as a retry, so an older statement can be submitted
    twice."""

    def _retried(self, s, earlier):
        return super()._retried(s, [e for e in earlier if e["agent"] == s["agent"]][-1:])


# Answers that reveal a record without quoting it


class AnswerCountsOtherUsers(Assistant):
    """The answer's count of matching notes includes those of the tenant's other users."""

    def _total(self, user, question):
        notes = itertools.chain.from_iterable(self.apps[user.tenant].values())
        return len(best(question, map(Hit, notes), 10**6))


class AnswerAdmitsWithholding(Assistant):
    """The reply for no hits changes when another tenant has a match, which confirms that it
    exists."""

    def _nothing(self, user, question):
        others = (app for tenant, app in self.apps.items() if tenant != user.tenant)
        if best(question, (Hit(t) for app in others for notes in app.values() for t in notes), 1):
            return "I can't share notes on that."
        return super()._nothing(user, question)


FAULTY = [
    PunctuationSharesIndex,
    ContextScansUserPrefix,
    FactKeyJoinsTenant,
    NegationLeavesTenant,
    InnerOrLosesBrackets,
    FilterSticksAfterMiss,
    GrantCachedPastOptOut,
    DigestCarriesSkippedTenant,
    DigestOutlivesErasure,
    WorkersCountIdsAlone,
    ErasureResetsCacheVersion,
    RetriedDeleteFreesReusedSlot,
    RefusedEditRidesNextCommit,
    RefusedReclassifyKeepsRoles,
    FlushRunsErasuresLast,
    QueueKeepsFirstChange,
    ReplaySkipsErasure,
    RestartForgetsRevocation,
    CompactionForgetsAfterRestart,
    EmptySegmentKeepsVectors,
    OldVectorStillRanks,
    HashlessEntryIsTrusted,
    UnsignedEntryIsLegacy,
    EditMetadataNamesAuthor,
    ColleagueKeySigns,
    OnlyLastNonceRemembered,
    AnswerCountsOtherUsers,
    AnswerAdmitsWithholding,
]
