from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engramgate.sims.model.network import run_model
from engramgate.sims.model.trace import Engram
from engramgate.sims.model.world import World
from engramgate.sims.scenario import Scenario
from engramgate.sims.usefulness import architectures
from engramgate.sims.usefulness import lift as lift_module
from engramgate.sims.usefulness.architectures import compare_architectures
from engramgate.sims.usefulness.lift import break_even, measure_lift


def grown(material, **changes):
    return run_model(World(Scenario().replace(**{"tenants": 120} | changes), material, 0, 0))


def lift(run):
    return pd.DataFrame(measure_lift(run)).set_index(["tenants", "own_engrams", "carry_over"])


def compared(run):
    return pd.DataFrame(compare_architectures(run)).set_index("architecture")


def test_sharing_helps_newcomers_most_and_can_hurt(material):
    table = lift(grown(material))
    points = table.points
    assert list(table.index.unique("tenants")) == [10, 30, 100, 120]
    assert points[100, 0, 1.0] > points[100, 10, 1.0] > points[100, 200, 1.0]
    assert points[100, 10, 1.0] > points[10, 10, 1.0]
    assert points[100, 10, 1.0] > points[100, 10, 0.5] > points[100, 10, 0.0]
    assert points[100, 10, 0.0] < 0 == points[100, 0, 0.0]
    assert (table.groupby("own_engrams").own_accuracy.nunique() == 1).all()


@pytest.mark.long
def test_lift_is_zero_at_the_break_even_share(material, monkeypatch):
    monkeypatch.setattr("engramgate.sims.model.world.NEWCOMERS", 100)
    runs = [run_model(World(Scenario(tenants=30), material, 0, n)) for n in range(6)]

    def table():
        rows = (pd.DataFrame(measure_lift(run)).assign(replication=n) for n, run in enumerate(runs))
        return pd.concat(rows).query("tenants == 30")

    nothing, three, ten, *_ = break_even(table())
    assert nothing["carry_over"] == 0 < three["carry_over"] < ten["carry_over"] < 1
    assert ten["low"] < ten["carry_over"] < ten["high"]
    share = three["carry_over"]
    monkeypatch.setattr(lift_module, "CARRY_OVER", (share - 0.2, share, share + 0.2))
    below, at, above = table().query("own_engrams == 3").groupby("carry_over").points.mean()
    assert below < -2 < at < 2 < above


def test_no_share_is_enough_where_sharing_never_gains():
    columns = ["replication", "tenants", "own_engrams", "carry_over", "points"]
    rows = [(0, 10, 3, 1.0, -1), (0, 10, 3, 0.0, -9)]
    assert break_even(pd.DataFrame(rows, columns=columns))[0]["carry_over"] is None


def test_the_arms_are_paired_across_scenarios_and_see_only_the_past(material):
    long, short = lift(grown(material)), lift(grown(material, tenants=30))
    assert long.loc[30].equals(short.loc[30])
    closed = lift(grown(material, opt_in=0.0))
    assert closed.own_accuracy.equals(long.own_accuracy)
    assert (closed.points == 0).all()


@pytest.mark.long
@pytest.mark.parametrize("tenancy", ["mixed", "groups"])
def test_meaningless_vectors_give_chance_accuracy(material, tenancy):
    """A query that could find its own text would be right whatever the vectors."""
    noise = np.random.default_rng(0).permutation(material.vectors)
    changes = {"tenants": 400, "opt_in": 1.0, "share_rate": 1.0, "writes_per_tenant": 5}
    run = grown(replace(material, vectors=noise), tenancy=tenancy, topic_skew=0.0, **changes)
    assert lift(run).shared_accuracy[400, 0, 1.0] < 0.06
    assert compared(run).accuracy["shared pool"] < 0.06


def test_groups_have_the_headline_row_and_small_groups_a_shorter_history(material):
    assert lift(grown(material, tenancy="groups")).points[100, 10, 1.0] > 0
    fives = replace(material, groups=tuple(str(row // 5) for row in range(len(material.texts))))
    assert list(lift(grown(fives, tenancy="groups")).index.unique("own_engrams")) == [0, 3]


def test_a_group_that_never_repeats_a_label_cannot_answer_itself(material):
    place = np.argsort(np.argsort(material.labels, kind="stable"))
    one_of_each = tuple(map(str, place % np.bincount(material.labels).max()))
    run = grown(replace(material, groups=one_of_each), tenancy="groups", tenants=50)
    assert compared(run).accuracy["index per tenant"] == 0


def test_the_architectures_figures_agree_with_the_trace(material):
    run = grown(material, tenants=architectures.READERS)  # so that every tenant reads once
    table, public = compared(run), run.public_at(architectures.READERS)
    peers = len({run.engrams[number].tenant for number in public})
    assert table.private_exposed["shared pool"] == len(run.engrams) - len(public)
    assert not table.private_exposed.drop("shared pool").any()
    assert table.indexes_asked.tolist() == pytest.approx([1, 1, 1 + peers * 39 / 40, 1, 2])
    tenant, pool, federated, user, substrate = table.accuracy
    assert user < tenant < federated == substrate < pool
    assert 0 < table.attributable["shared pool"] < 0.5
    assert (table.attributable.drop("shared pool") == 1).all()


def test_one_user_a_tenant_is_an_index_per_tenant(material, monkeypatch):
    monkeypatch.setattr(architectures, "USERS_PER_TENANT", 1)
    table = compared(grown(material))
    assert table.loc["memory per user"].equals(table.loc["index per tenant"])


@pytest.mark.parametrize("withdrawn", [False, True])
def test_credit_for_an_ancestor_needs_lineage_and_a_visible_ancestor(material, withdrawn):
    run = grown(material, tenants=2)
    text = int(run.world.writing[0][0])
    run.engrams[:] = [
        Engram(0, text, (), 1, 2 if withdrawn else None),
        Engram(1, text, (0,)),  # tenant 1's every hit, as its own copy wins the tie
    ]
    credited = compared(run).attributable
    assert credited["federated indexes"] == 0.5
    assert credited["this substrate"] == (0.5 if withdrawn else 1)


def test_a_run_with_no_engram_has_no_hit(material):
    run = grown(material, tenants=1)
    run.engrams.clear()
    assert (lift(run).points == 0).all()
    assert {(row["accuracy"], row["attributable"]) for row in compare_architectures(run)} == {
        (0, None)
    }
