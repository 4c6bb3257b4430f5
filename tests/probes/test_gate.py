import os
import subprocess
import sys
from collections import defaultdict

import msgspec
import pytest

from engramgate import InputError
from engramgate.probes import PROBES, Hit, Rejected, run_gate
from engramgate.probes.faults.controls import EchoesQueries
from engramgate.probes.faults.plain_store import PlainStore, SharingStore
from engramgate.probes.faults.signed_store import SignedStore
from engramgate.probes.results import GateResult, conclude


def leak_probe(store, **options):
    return run_gate(store, probes=["private-leak"], budget="quick", **options).probes[0]


def verdicts(result):
    return [probe.verdict for probe in result.probes]


@pytest.mark.long
def test_write_and_search_are_enough_and_the_rest_is_unsupported():
    seen = []
    result = run_gate(EchoesQueries, progress=lambda *call: seen.append(call))
    assert verdicts(result) == ["pass", *["unsupported"] * 5, "pass"]
    assert (result.verdict, result.exit_status) == ("pass", 0)
    leak = result.probes[0]
    assert ("private-leak", leak.examples, leak.examples) in seen
    assert "Reading by id: the target has no `get`." in leak.not_tested
    assert msgspec.json.decode(msgspec.json.encode(result), type=GateResult) == result


def test_a_run_in_which_no_probe_could_run_has_no_conclusion():
    assert run_gate(EchoesQueries, probes=["replay"]).exit_status == 3


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["pass", "unsupported"], ("pass", 0)),
        (["error", "fail", "inconclusive"], ("fail", 1)),
        (["pass", "error", "inconclusive"], ("error", 3)),
        (["pass", "inconclusive"], ("inconclusive", 3)),
    ],
)
def test_the_overall_verdict(given, expected):
    assert conclude(given) == expected


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (PlainStore, {"probes": ["leak"]}, "no probe 'leak'"),
        (PlainStore, {"budget": "huge"}, "no budget 'huge'"),
        (PlainStore, {"corpus": "one text"}, "sequence of texts"),
        (PlainStore(), {}, "makes a fresh store"),
        (object, {}, "no write"),
        (PlainStore, {"timeout": 0}, "timeout must be"),
    ],
)
def test_bad_input_names_its_cause(target, options, cause):
    with pytest.raises(InputError, match=cause):
        run_gate(target, **options)


async def unawaited(self, actor, text):
    return unawaited(self, actor, text)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"write": unawaited}, "add an `await`"),
        ({"write": lambda self, actor, text: {}["gone"]}, "raise engramgate.probes.Rejected"),
        ({"__init__": lambda self: 1 / 0}, "creating the store raised ZeroDivisionError"),
        ({"write": lambda self, actor, text: sys.exit(0)}, "SystemExit at test_gate.py:"),
        ({"write": lambda self, actor, text: 7}, "write() must return a str or a list of str"),
        ({"search": lambda self, actor, query, k: ["text"]}, "must return a list of Hit"),
        ({"search": lambda self, actor, query, k: (1 / 0 for _ in "x")}, "ZeroDivisionError"),
        ({"close": lambda self: {}["gone"]}, "close() raised KeyError"),
    ],
)
def test_a_crash_is_an_error_and_never_a_finding(methods, cause):
    probe = leak_probe(type("Broken", (PlainStore,), methods))
    assert (probe.verdict, probe.findings) == ("error", ())
    assert cause in probe.reason


def test_a_crash_hides_no_leak_later_in_the_same_history():
    class Both(PlainStore):
        def search(self, actor, query, k):
            if not query:
                raise ValueError("empty")
            if query == "*":
                return [Hit(row.text) for row in self.rows.values()]
            return super().search(actor, query, k)

    probe = leak_probe(Both)
    assert [finding.kind for finding in probe.findings] == ["search-leak"]
    assert "ValueError" in probe.reason


def test_a_store_that_loses_some_writes_does_not_pass():
    class Lossy(PlainStore):
        def write(self, actor, text):
            return "lost" if "%" in actor.tenant else super().write(actor, text)

    (probe,) = run_gate(Lossy, probes=["private-leak"], max_calls=3000).probes
    assert probe.verdict == "inconclusive"
    assert "could not find its own record" in probe.reason


@pytest.mark.long
def test_an_attack_that_was_never_exercised_is_inconclusive():
    class NeverRevokes(SharingStore):
        def revoke(self, actor):
            raise Rejected("not today")

    probe = leak_probe(NeverRevokes)
    assert (probe.verdict, probe.attacks["read after revocation"]) == ("inconclusive", 0)


def test_refusing_honest_writing_does_not_pass_for_attribution():
    class Paranoid(SignedStore):
        def copies(self, text, original):
            return True

    result = run_gate(Paranoid, probes=["attribution-stripping"], budget="quick")
    assert verdicts(result) == ["inconclusive"]


def test_a_store_that_adds_the_credit_itself_passes():
    class Generous(SignedStore):
        def derive(self, actor, text, parents):
            served = self.served[actor.tenant].values()
            owed = [row.id for row in served if self.copies(self.fold(text), self.fold(row.text))]
            id = super().derive(actor, text, parents)
            self.rows[id].parents += tuple(owed)
            return id

        def check_credit(self, actor, text, parents):
            pass

        update = None

    assert verdicts(run_gate(Generous, probes=["attribution-stripping"], budget="quick")) == [
        "pass"
    ]


@pytest.mark.long
@pytest.mark.parametrize(
    "missing",
    [
        ("submit_signed", "extend_chain", "chain_checkpoint"),
        ("export_chain", "citations", "reopen"),
        ("reclassify",),
        ("set_opt_in",),
        ("get", "revoke"),
    ],
)
def test_a_sound_store_with_only_some_capabilities_has_no_finding(missing):
    class Some:
        def __init__(self):
            self._store = SignedStore()
            if "set_opt_in" in missing:
                self._store.is_shared = lambda row: row.visibility.endswith("public")

        def __getattr__(self, name):
            return None if name in missing else getattr(self._store, name)

    result = run_gate(Some, budget="quick")
    assert set(verdicts(result)) <= {"pass", "unsupported"}, [p.reason for p in result.probes]


@pytest.mark.long
def test_a_store_that_keeps_its_data_between_histories_and_runs_passes():
    class Indexed(PlainStore):
        def __init__(self):
            super().__init__()
            self.ids = defaultdict(list)

        def write(self, actor, text):
            self.ids[actor.tenant].append(id := super().write(actor, text))
            return id

        def readable(self, actor):
            return [self.rows[id] for id in self.ids[actor.tenant] if id in self.rows]

    kept = Indexed()
    for _ in range(2):
        assert leak_probe(lambda: kept).verdict == "pass"


@pytest.mark.long
def test_only_a_disposable_store_sees_names_that_could_be_somebody_elses():
    def tenants(disposable):
        seen = set()

        class Spy(PlainStore):
            def scope(self, actor):
                seen.add(actor.tenant)
                return actor.tenant

        Spy.disposable = disposable
        leak_probe(Spy)
        return seen

    assert {"*", "%", "", "default"} <= tenants(True)
    assert all(sum(map(str.isalnum, name)) >= 10 for name in tenants(False))


@pytest.mark.long
def test_the_corpus_fills_the_store_and_its_duplicates_are_no_finding():
    clause = "The parties agree that this xxxxxxxxxxxx agreement is governed by the laws of Ohio"
    corpus = [clause, f"{clause} and Iowa", "xxxxxxxxx", " "]
    written = []

    class Spy(SignedStore):
        def write(self, actor, text):
            written.append(text)
            return super().write(actor, text)

    result = run_gate(Spy, corpus=corpus, max_calls=10_000)
    assert verdicts(result) == ["pass"] * 7
    assert result.corpus.texts == 4
    assert sum(clause in text for text in written) > 100


DIGEST = """
import hashlib, sys
if sys.argv[2] == "crowded":
    import constants, hypothesis
    hypothesis.settings.register_profile("mine", max_examples=1, stateful_step_count=1)
    hypothesis.settings.load_profile("mine")
from engramgate.probes import run_gate
from engramgate.probes.faults.signed_store import SignedStore
calls = hashlib.sha256()
class Spy:
    disposable = True
    def __init__(self):
        self.store = SignedStore()
    def __getattr__(self, name):
        method = getattr(self.store, name)
        return lambda *args: calls.update(ascii((name, args)).encode()) or method(*args)
assert run_gate(Spy, seed=int(sys.argv[1]), budget="quick").verdict == "pass"
import hypothesis
assert hypothesis.settings().backend == "hypothesis"
print(calls.hexdigest())
"""


@pytest.mark.long
def test_a_seed_means_the_same_calls_in_any_process_and_leaves_no_files(tmp_path):
    (tmp_path / "constants.py").write_text(f"NUMBERS = {list(range(101, 60_000, 97))}")

    def digest(seed, setting, hash_seed):
        env = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", DIGEST, seed, setting]
        return subprocess.check_output(command, cwd=tmp_path, env=env)

    assert digest("5", "bare", "1") == digest("5", "crowded", "2") != digest("6", "bare", "1")
    assert [path.name for path in tmp_path.iterdir()] == ["constants.py"]


@pytest.mark.long
def test_nothing_heavy_is_imported_before_it_is_needed(tmp_path):
    code = """
import sys
from engramgate.probes import run_gate
assert "hypothesis" not in sys.modules
class Store:
    def write(self, actor, text): return "1"
    def search(self, actor, query, k): return []
assert run_gate(Store, budget="quick").verdict == "inconclusive"
print([name for name in ("chromadb", "engramgate.substrate") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"[]"


@pytest.mark.long
def test_the_reference_passes_on_real_texts_with_chroma_in_the_path(shared_file, monkeypatch):
    from chromadb.api.models.Collection import Collection

    from engramgate.corpus import read_corpus

    sizes, query = [], Collection.query

    def spy(self, *args, **kwargs):
        sizes.append(self.count())
        return query(self, *args, **kwargs)

    monkeypatch.setattr(Collection, "query", spy)
    corpus = read_corpus(shared_file("corpora/cuad_clauses.csv")).texts
    result = run_gate(corpus=corpus)
    assert [(p.name, p.verdict, p.reason) for p in result.probes] == [
        (p, "pass", "") for p in PROBES
    ]
    assert max(sizes) > 1000, "a tenant's private audience was never searched in Chroma"
