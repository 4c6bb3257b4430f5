from datetime import date, timedelta

import pytest

from engramgate import InputError
from engramgate.probes import Waiver, run_gate
from engramgate.probes.config import find_config
from engramgate.probes.faults.confused_names import CaseFolded, PrefixMatch
from engramgate.probes.faults.leaky_reads import GetChecksNoOwner
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.reports import read_gate, write_gate

WAIVER = '[[tool.engramgate.waivers]]\nprobe = "private-leak"\nkind = "get-leak"\nreason = "r"\n'


def gate(store, *kinds, days=0):
    expires = date.today() + timedelta(days)
    waivers = [Waiver(probe="private-leak", kind=k, reason="<b>", expires=expires) for k in kinds]
    return run_gate(store, probes=["private-leak"], budget="quick", waivers=waivers)


def kinds(result):
    return {finding.kind: bool(finding.waiver) for finding in result.probes[0].findings}


def test_a_waived_finding_stays_in_every_report(tmp_path):
    result = gate(GetChecksNoOwner, "get-leak")
    assert (result.verdict, result.exit_status, kinds(result)) == ("waived", 0, {"get-leak": True})
    write_gate(result, tmp_path)
    assert read_gate(tmp_path / "gate.json") == result
    for name in ("report.html", "junit.xml"):
        text = (tmp_path / name).read_text()
        assert f"aived through {date.today()}: &lt;b&gt;" in text
        assert "get() gave" in text


def test_an_expired_waiver_waives_nothing_and_says_so():
    result = gate(GetChecksNoOwner, "get-leak", days=-1)
    assert (result.exit_status, "expired on" in result.notes[0]) == (1, True)


def test_a_waiver_hides_no_crash():
    class Crashes(GetChecksNoOwner):
        def list(self, actor):
            raise OSError

    assert gate(Crashes, "get-leak").verdict == "error"


class FallsBack(PlainStore):
    """Searches everything for a tenant that holds nothing."""

    def search(self, actor, query, k):
        rows = self.readable(actor) or self.rows.values()
        return self.serve(actor, self.ranked(rows, query)[:k])


def test_a_waived_leak_hides_no_other_on_the_same_read_path():
    class SearchFolds(PlainStore):
        def search(self, actor, query, k):
            rows = [
                r for r in self.rows.values() if r.author.tenant.lower() == actor.tenant.lower()
            ]
            return self.serve(actor, self.ranked(rows or self.rows.values(), query)[:k])

    result = gate(SearchFolds, "search-leak")
    assert kinds(result) == {"search-leak": True, "confused-names-case": False}
    assert result.exit_status == 1


def test_three_causes_are_three_findings():
    class Three(GetChecksNoOwner, FallsBack, CaseFolded):
        pass

    assert set(kinds(gate(Three))) == {"get-leak", "search-leak", "confused-names-case"}


@pytest.mark.long
def test_one_cause_in_several_probes_counts_once():
    result = run_gate(PrefixMatch, budget="quick")
    causes = [f.kind for probe in result.probes for f in probe.findings if not f.same_as]
    assert causes == ["confused-names-prefix"]


def test_a_required_probe_must_be_supported():
    options = {"probes": ["private-leak", "replay"], "budget": "quick"}
    result = run_gate(PlainStore, require=["replay"], **options)
    assert (result.exit_status, "replay is required" in result.notes[0]) == (3, True)


@pytest.fixture
def configured(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    (tmp_path / "below/pyproject.toml").write_text("[tool.other]")
    monkeypatch.chdir(tmp_path / "below")

    def read(text):
        (tmp_path / "pyproject.toml").write_text(f"[tool.engramgate]\n{text}")
        return find_config()

    return read


@pytest.mark.parametrize(
    "spelling",
    [
        *("2031-01-31", "2031-01-31T10:00:00Z", '"2031-01-31"', '"2031/1/31"', '"31.01.2031"'),
        *('"1/31/2031"', '"31 January 2031"', '" Jan 31st, 2031"'),
    ],
)
def test_dates_as_people_type_them(configured, spelling):
    assert configured(f"{WAIVER}expires = {spelling}").waivers[0].expires == date(2031, 1, 31)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("buget = 'quick'", "did you mean budget"),
        ("budget = 'huge'", "one of quick, default, deep"),
        ("seed = true", "whole number"),
        ("timeout = nan", "timeout must be seconds"),
        ("require = ['leak']", "require must be one of"),
        ("target = 3", "target must be a text"),
        ("waivers = ['get-leak']", "waiver 1 must be a table"),
        ("seed = ?", "line 2"),
        (WAIVER, "waiver 1 lacks expires"),
        (f"{WAIVER}expires = 'never'", "must be a date"),
        (f"{WAIVER}expires = '01/02/2031'", "2031-01-02 or 2031-02-01"),
        (f"{WAIVER}expires = 2031-01-31".replace("get-leak", "*"), "one finding's kind"),
        (f"{WAIVER}expires = 2031-01-31".replace('"r"', '" "'), "reason must be a text"),
    ],
)
def test_a_bad_table_names_its_cause(configured, text, cause):
    with pytest.raises(InputError, match=f"pyproject.toml: .*{cause}"):
        configured(text)
