import numpy as np
import pytest

from engramgate import InputError
from engramgate.sims import Scenario, load_material, load_scenario, simulate
from engramgate.sims.material import embed_cached
from engramgate.substrate import HashingEmbedder


@pytest.mark.long
def test_a_seed_gives_one_result_whatever_the_workers():
    scenario = Scenario(tenants=30, opt_in=0.8, writes_per_tenant=10, share_rate=0.5)
    one, two = (simulate(scenario, replications=7, seed=2, workers=n) for n in (1, 2))
    assert one.summary() == two.summary()
    assert one.curves.equals(two.curves)
    real = one.substrate
    assert real.verified and real.chroma_collections and real.searches and not real.leaks
    assert one.summary()["corroborated"]["ten"]["median"] is None


def test_a_scenario_as_people_type_it(tmp_path):
    (path := tmp_path / "s.toml").write_bytes(
        b'\xef\xbb\xbf# mine\r\nTenants = 9\r\n\r\ntiming = "Continuous"\r\nopt_in = 1'
    )
    assert load_scenario(path) == Scenario(tenants=9, timing="continuous", opt_in=1.0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("optin = 0.3", "no key 'optin'; did you mean opt_in"),
        ("[scenario]\ntenants = 3", "no key 'scenario'"),
        ("opt_in = 30", "opt_in cannot be 30"),
        ("opt_in = nan", "opt_in cannot be nan"),
        ("alpha = 0", "alpha cannot be 0"),
        ("witnesses = 1", "witnesses cannot be 1"),
        ("tenants = true", "tenants cannot be True"),
        ("concentration = 0", "concentration cannot be 0"),
        ('timing = "daily"', '"on-join" or "continuous"'),
        ("opt_in = 0,3", "line 1"),
        ("tenants = 4\ncolluders = 5", "do not fit"),
        ("tenants = 20000\nwrites_per_tenant = 5000", "the limit is"),
        ("format_version = 2", "reads version 1"),
        ("a = " + "[" * 5000, "recursion"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_scenario_names_its_cause(tmp_path, text, cause):
    (path := tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError) as error:
        load_scenario(path)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        ("text", [f"text {n}" for n in range(200)], "has no labels"),
        ("text,label", [f"text {n},{n % 2}" for n in range(20)], "too few texts: 20"),
        ("text,label", [f"text {n},{n}" for n in range(200)], "too few texts: 0"),
        ("text,label", [f"text {n},same" for n in range(200)], "only one label"),
    ],
)
def test_an_unusable_corpus_names_its_cause(tmp_path, header, rows, cause):
    (path := tmp_path / "c.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(InputError, match=cause):
        load_material(path)


def test_texts_are_embedded_once_and_a_torn_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGRAMGATE_CACHE", str(tmp_path))
    calls = []

    def embed(*texts):
        return embed_cached(HashingEmbedder(), texts, lambda *step: calls.append(step))

    first = embed("a longer text", "short")
    assert np.array_equal(first, embed("a longer text", "short")) and len(calls) == 1
    next(tmp_path.iterdir()).write_bytes(b"\x93NUMPY")
    assert np.array_equal(first, embed("a longer text", "short")) and len(calls) == 2
    assert np.array_equal(first[::-1], embed("short", "a longer text"))


SMALL = Scenario(tenants=12, opt_in=1, writes_per_tenant=4, share_rate=0.5, topic_skew=0)


def test_the_real_substrate_makes_citations_where_nothing_is_derived():
    real = simulate(SMALL, replications=1, workers=1).substrate
    assert real.citations > 0 and real.is_sound


class ThirdEngram:
    def __init__(self, tau, reference):
        assert 0 < tau < 1 and reference.shape == (3000, 384)
        self.seen = {}

    def add(self, sightings):
        self.seen |= {each.key: each.text for each in sightings}

    def remove(self, keys):
        for key in keys:
            del self.seen[key]

    def alarms(self):
        return list(self.seen)[2:]


def test_a_process_and_a_detector_of_ones_own():
    def fad(network):
        while len(network.tenants) < 6:
            yield network.env.timeout(0.001)
        for tenant in network.tenants:
            network.write(tenant, network.texts_on("topic 07")[:1], share=True)
        while len(network.tenants) < 9:
            yield network.env.timeout(0.001)
        for tenant in network.tenants[:5]:
            network.leave(tenant, withdraw=True)

    quiet = SMALL.replace(share_rate=0, searches_per_tenant=0)
    own = {"processes": [fad], "detectors": {"third": ThirdEngram}}
    study = simulate(quiet, replications=1, workers=1, **own)
    assert study.curves["third"].tolist() == [0] * 5 + [4] * 3 + [0] * 4
    summary = study.summary()
    assert summary["detectors"]["third"]["first"]["median"] == 6
    assert summary["significant"]["first"]["median"] == 6
    assert study.substrate.thresholds["third.first"] == 6
    with pytest.raises(InputError, match="cannot be named 'public'"):
        simulate(quiet, detectors={"public": ThirdEngram})
