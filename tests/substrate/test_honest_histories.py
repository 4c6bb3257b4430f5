"""No history of honest calls gives evidence that fails, whenever each tenant exports it."""

from contextlib import suppress
from itertools import combinations, count
from random import Random

import pytest

from engramgate.substrate import HashingEmbedder, Refused, Substrate, match_citations

ROLES = ("legal", "sales")
CLASSES = ("private", "tenant-shared", "network-public", "network-public", "world-public")


def act(rng, team, known):
    """`known` has the ids that each agent wrote or was served."""
    principal, agent = team[0], rng.choice(team)
    ids, visibility = known.setdefault(agent.qnft, []), rng.choice(CLASSES)
    some = rng.sample(ids[-6:], min(len(ids), 1))
    roles = rng.sample(ROLES, rng.randrange(3)) if visibility == "tenant-shared" else ()
    text = f"note {rng.randrange(9)}"

    def write(writer=agent):
        ids.append(writer.write(text, visibility=visibility, roles=roles, parents=some).id)

    def search(reader=agent):
        ids.extend(hit.id for hit in reader.search(text, 3))

    def in_a_step():
        search(step := agent.step("think"))
        write(step)
        agent.erase(step.id)

    def regrant():
        principal.grant(team[1].name, team[1].key.public, roles=ROLES[:1], may_publish=True)

    def reclassify():
        rng.choice(team).reclassify(*some or ["0" * 64], visibility, roles=roles)

    def write_and_promote():
        write()
        rng.choice(team).reclassify(ids[-1], "world-public")

    often = (write, search, in_a_step, reclassify, write_and_promote, principal.opt_in)
    rarely = (regrant, agent.rotate_key, principal.opt_out, lambda: agent.erase(*some))
    with suppress(Refused):
        rng.choice(often * 3 + rarely)()


@pytest.mark.parametrize("seed", range(6))
def test_honest_bundles_verify_and_match(tmp_path, seed):
    rng, known = Random(seed), {}
    seeded = {"clock": count(0, seed % 2).__next__, "entropy": Random(seed).randbytes}
    with Substrate(tmp_path / "store", embedder=HashingEmbedder(16), **seeded) as store:
        teams = [[store.create_tenant(name)] for name in ("acme", "globex", "initech")]
        for team in teams:
            team += [team[0].add_agent(name, roles=ROLES, may_publish=True) for name in "ab"]
        for moment in range(2):
            for _ in range(150):
                act(rng, rng.choice(teams), known)
            for name in store.tenants():
                store.export_bundle(name, tmp_path / f"{name}-{moment}")
    matches = [
        match_citations(one, other, store.vkey)
        for one, other in combinations(sorted(tmp_path.glob("*-?")), 2)
        if one.name[0] != other.name[0]
    ]
    assert [str(match) for match in matches if not match] == []
    assert any(match.matched for match in matches)
