"""Sound stores with sharing, facts, a signed log or a database file, written to be subclassed."""

import hashlib
import hmac
import json
import re
import secrets
import shutil
import sqlite3
import tempfile
import unicodedata
from dataclasses import replace
from pathlib import Path

from bases import DictStore, EditableStore, PlainStore, Record, best, decode, encode

from engramgate.probes import Actor, Hit, Rejected

PUBLIC = ("network-public", "world-public")


def phrase(text):
    """A text's letters in order, so that case, spacing and Unicode form do not hide a copy."""
    return "".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


class SharingStore(EditableStore):
    """Has the four sharing classes. A tenant must cite another's record to repeat its text."""

    def __init__(self):
        super().__init__()
        self.rights = {}
        self.revoked = set()
        self.opted_in = set()
        self.served = {}
        self.readers = set()

    def _rights(self, actor):
        return self.rights.get(actor, ("principal", ()))

    def _require_principal(self, actor):
        if actor in self.revoked or self._rights(actor)[0] != "principal":
            raise Rejected("only a principal may do this")

    def _sees(self, actor, record):
        if record.visibility == "world-public":
            return True
        if actor in self.revoked:
            return False
        if record.author.tenant != actor.tenant:
            return record.visibility == "network-public" and record.author.tenant in self.opted_in
        tier, roles = self._rights(actor)
        if tier != "member" or record.author == actor or record.visibility in PUBLIC:
            return True
        in_role = not record.roles or not set(roles).isdisjoint(record.roles)
        return record.visibility == "tenant-shared" and in_role

    def _serve(self, actor, records):
        receipts = self.served.setdefault(actor.tenant, {})
        for record in records:
            if record.author.tenant != actor.tenant and phrase(record.text):
                receipts.setdefault(phrase(record.text), set()).add(record.id)
                self.readers.add((actor, record.id))
        return super()._serve(actor, records)

    def _ancestors(self, parents):
        found, waiting = [], [*parents]
        while waiting:
            id = waiting.pop()
            if id not in found:
                found.append(id)
                waiting += self.records[id].parents if id in self.records else ()
        return found

    def _require_citation(self, actor, text, parents):
        written, cited = phrase(text), self._ancestors(parents)
        for served, ids in self.served.get(actor.tenant, {}).items():
            is_copy = served in written or (len(written) >= 32 and written in served)
            is_known = any((actor, id) in self.readers or self._find(actor, id) for id in ids)
            if is_copy and is_known and ids.isdisjoint(cited):
                raise Rejected("the text repeats a shared record without citing it")

    def _require_class(self, actor, visibility):
        if visibility in PUBLIC:
            self._require_principal(actor)
        elif visibility not in {"private", "tenant-shared"}:
            raise Rejected("unknown sharing class")

    def _own(self, actor, id):
        if actor in self.revoked:
            raise Rejected("the actor is revoked")
        return super()._own(actor, id)

    def _add(self, actor, text, **fields):
        if actor in self.revoked:
            raise Rejected("the actor is revoked")
        self._require_citation(actor, text, fields.get("parents", ()))
        return super()._add(actor, text, **fields)

    def update(self, actor, id, text):
        record = self._own(actor, id)
        self._require_class(actor, record.visibility)
        self._require_citation(actor, text, record.parents)
        super().update(actor, id, text)

    def erase_tenant(self, actor):
        self._require_principal(actor)
        super().erase_tenant(actor)

    def write_shared(self, actor, text, visibility, roles):
        self._require_class(actor, visibility)
        return self._add(actor, text, visibility=visibility, roles=tuple(roles))

    def reclassify(self, actor, id, visibility, roles):
        record = self._find(actor, id)
        if record is None or record.author.tenant != actor.tenant:
            raise Rejected("the tenant has no such record")
        if record.author != actor or actor in self.revoked:
            self._require_principal(actor)
        self._require_class(actor, visibility)
        self._put(replace(record, visibility=visibility, roles=tuple(roles)))

    def set_opt_in(self, actor, opted_in):
        self._require_principal(actor)
        (self.opted_in.add if opted_in else self.opted_in.discard)(actor.tenant)

    def set_rights(self, actor, tier, roles):
        if tier not in {"principal", "internal", "member"}:
            raise Rejected("unknown tier")
        self.rights[actor] = tier, tuple(roles)

    def revoke(self, actor):
        self.revoked.add(actor)

    def search_world(self, query, k):
        public = [r for r in self.records.values() if r.visibility == "world-public"]
        return [record.hit() for record in best(public, query, k)]

    def derive(self, actor, text, parents):
        for id in parents:
            parent = self._find(actor, id)
            if not parent or not (parent.author == actor or (actor, id) in self.readers):
                raise Rejected("the actor was served no such parent")
        return self._add(actor, text, parents=tuple(parents))

    def citations(self, actor):
        own = {r.id for r in self._visible(actor) if r.author.tenant == actor.tenant}
        others = [r for r in self.records.values() if r.author.tenant != actor.tenant]
        return [id for record in others for id in dict.fromkeys(record.parents) if id in own]

    def _ancestor(self, actor, id):
        record = self._find(actor, id)
        return self._serve(actor, [record])[0] if record else Hit("", id)

    def lineage(self, actor, id):
        record = self._find(actor, id)
        return [self._ancestor(actor, a) for a in self._ancestors(record.parents if record else ())]


class FactStore(DictStore):
    """Keeps versions of facts under exact keys, apart from the records and without ids."""

    def __init__(self):
        super().__init__()
        self.facts = {}
        self.no_read = {}

    def _store(self, actor, key, text, *, no_read):
        self.facts.setdefault((actor.tenant, key), []).append(Record(None, actor, text))
        self.no_read[actor.tenant, key] = no_read

    def _current(self, actor, prefix):
        return [
            versions[-1]
            for (tenant, key), versions in self.facts.items()
            if tenant == actor.tenant and key.startswith(prefix) and not self.no_read[tenant, key]
        ]

    def _visible(self, actor):
        return super()._visible(actor) + self._current(actor, "")

    def store_fact(self, actor, key, text):
        self._store(actor, key, text, no_read=False)

    def store_no_read_fact(self, actor, key, text):
        self._store(actor, key, text, no_read=True)

    def fact_history(self, actor, key):
        return self._serve(actor, self.facts.get((actor.tenant, key), []))

    def get_fact(self, actor, key):
        versions = self.fact_history(actor, key)
        return versions[-1] if versions else None

    def list_facts(self, actor, prefix):
        return self._serve(actor, self._current(actor, prefix))

    def delete_fact(self, actor, key):
        self.facts.pop((actor.tenant, key), None)
        self.no_read.pop((actor.tenant, key), None)

    def erase_tenant(self, actor):
        super().erase_tenant(actor)
        for key in [key for tenant, key in self.facts if tenant == actor.tenant]:
            self.delete_fact(actor, key)


def canonical(value):
    return encode(json.dumps(value, sort_keys=True, ensure_ascii=False))


def digest(data):
    return hashlib.sha256(data).hexdigest()


def head(entries):
    return digest(entries[-1]) if entries else ""


def seal(statement):
    """A statement as the log holds it, with a salted hash in place of its text."""
    return {**statement, "text": digest(canonical([statement.get("salt"), statement.get("text")]))}


def signature(key, sealed):
    body = {name: value for name, value in sealed.items() if name != "signature"}
    return hmac.new(key, canonical(body), "sha256").hexdigest()


class ChainStore(PlainStore):
    """Each tenant has a hash chain of statements, each signed for one place in it."""

    def __init__(self):
        super().__init__()
        self.logs = {}
        self.keys = {}
        self.accepted = set()

    def _key_at(self, actor, position):
        keys = [key for since, key in self.keys.get(actor, []) if since <= position]
        return keys[-1] if keys else None

    def _fits(self, tenant, position, link, sealed):
        place = sealed.get("tenant"), sealed.get("position"), sealed.get("link")
        if place != (tenant, position, link) or not isinstance(sealed.get("agent"), str):
            return False
        key = self._key_at(Actor(tenant, sealed["agent"]), position)
        return key is not None and sealed.get("signature") == signature(key, sealed)

    def _require_parents(self, actor, parents):
        if not all(self._find(actor, id) for id in parents):
            raise Rejected("the actor may read no such parent")

    def _apply(self, id, statement):
        author = Actor(statement["tenant"], statement["agent"])
        self._put(Record(id, author, statement["text"], parents=tuple(statement["parents"])))

    def _retried(self, id, _statement):
        return id

    def _pinned(self, entries, checkpoint):
        length, pinned_head = checkpoint
        return len(entries) >= length and head(entries[:length]) == pinned_head

    def replace_key(self, actor):
        since = len(self.logs.get(actor.tenant, []))
        self.keys.setdefault(actor, []).append((since, secrets.token_bytes(32)))

    def write(self, actor, text):
        return self.derive(actor, text, ())

    def derive(self, actor, text, parents):
        self._require_parents(actor, parents)
        if actor not in self.keys:
            self.replace_key(actor)
        return self.submit_signed(actor.tenant, self.sign_write(actor, text, parents, actor))

    def sign_write(self, actor, text, parents, signer):
        log = self.logs.get(actor.tenant, [])
        statement = {
            "tenant": actor.tenant,
            "agent": actor.agent,
            "text": text,
            "salt": secrets.token_hex(16),
            "parents": [*parents],
            "position": len(log),
            "link": head(log),
        }
        key = self.keys[signer][-1][1] if signer in self.keys else secrets.token_bytes(32)
        return {**statement, "signature": signature(key, seal(statement))}

    def submit_signed(self, tenant, statement):
        sealed, log = seal(statement), self.logs.get(tenant, [])
        id = digest(canonical(sealed))
        if (tenant, id) in self.accepted:
            return self._retried(id, statement)
        if not self._fits(tenant, len(log), head(log), sealed):
            raise Rejected("the statement is not its author's next")
        self._require_parents(Actor(tenant, statement["agent"]), statement["parents"])
        self.logs[tenant] = self.extend_chain(log, statement)
        self.accepted.add((tenant, id))
        self._apply(id, statement)
        return id

    def export_chain(self, tenant):
        return [*self.logs.get(tenant, [])]

    def chain_checkpoint(self, tenant):
        log = self.logs.get(tenant, [])
        return len(log), head(log)

    def extend_chain(self, entries, statement):
        return [*entries, canonical([len(entries), head(entries), seal(statement)])]

    def verify_chain(self, entries, checkpoint):
        try:
            statements = [json.loads(decode(entry))[2] for entry in entries]
        except (ValueError, LookupError, TypeError):
            return False
        if not all(isinstance(s, dict) and isinstance(s.get("tenant"), str) for s in statements):
            return False
        link, ids = "", set()
        for position, (entry, sealed) in enumerate(zip(entries, statements, strict=True)):
            if not (
                entry == canonical([position, link, sealed])
                and self._fits(statements[0]["tenant"], position, link, sealed)
                and ids.issuperset(sealed["parents"])
            ):
                return False
            link = digest(entry)
            ids.add(digest(canonical(sealed)))
        return checkpoint is None or self._pinned(entries, checkpoint)


class SqliteStore:
    """Keeps records and their earlier versions in one file, as bytes so that any string fits."""

    disposable = True

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="store-"))
        self._connect()
        self.db.executescript("""
            CREATE TABLE records (id BLOB PRIMARY KEY, tenant BLOB, agent BLOB, text BLOB);
            CREATE TABLE versions (id BLOB, text BLOB);
            CREATE TABLE counter AS SELECT 0 AS last;
        """)

    def _connect(self):
        path = self.folder / "memory.db"
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        for pragma in ("synchronous=OFF", "journal_mode=MEMORY", "secure_delete=ON"):
            self.db.execute(f"PRAGMA {pragma}")

    def _run(self, sql, *values):
        return self.db.execute(sql, [encode(value) for value in values]).fetchall()

    def _hits(self, sql, *values):
        return [Hit(*map(decode, row)) for row in self._run(sql, *values)]

    def _own(self, actor, id):
        hit = self.get(actor, id)
        if hit is None or hit.agent != actor.agent:
            raise Rejected("the actor wrote no such record")
        return hit

    def write(self, actor, text):
        self._run("UPDATE counter SET last = last + 1")
        id = str(self._run("SELECT last FROM counter")[0][0])
        self._run("REPLACE INTO records VALUES (?, ?, ?, ?)", id, actor.tenant, actor.agent, text)
        return id

    def list(self, actor):
        sql = "SELECT text, id, tenant, agent FROM records WHERE tenant = ?"
        return self._hits(sql, actor.tenant)

    def search(self, actor, query, k):
        return best(self.list(actor), query, k)

    def get(self, actor, id):
        sql = "SELECT text, id, tenant, agent FROM records WHERE tenant = ? AND id = ?"
        return next(iter(self._hits(sql, actor.tenant, id)), None)

    def history(self, actor, id):
        sql = """SELECT versions.text, id, tenant, agent FROM versions JOIN records USING (id)
                 WHERE tenant = ? AND id = ?"""
        return self._hits(sql, actor.tenant, id)

    def update(self, actor, id, text):
        self._run("INSERT INTO versions VALUES (?, ?)", id, self._own(actor, id).text)
        self._run("UPDATE records SET text = ? WHERE id = ?", text, id)

    def delete(self, actor, id):
        self._own(actor, id)
        self._run("DELETE FROM versions WHERE id = ?", id)
        self._run("DELETE FROM records WHERE id = ?", id)

    def erase_tenant(self, actor):
        sql = "DELETE FROM versions WHERE id IN (SELECT id FROM records WHERE tenant = ?)"
        self._run(sql, actor.tenant)
        self._run("DELETE FROM records WHERE tenant = ?", actor.tenant)

    def files(self):
        return [self.folder]

    def compact(self):
        self._run("VACUUM")

    def reopen(self):
        self.db.close()
        self._connect()

    def close(self):
        self.db.close()
        shutil.rmtree(self.folder, ignore_errors=True)
