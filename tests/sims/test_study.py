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
