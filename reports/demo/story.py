"""The demo's story, played on a real store. The companies and their clauses are fictional."""

from dataclasses import dataclass

from engramgate.substrate import Agent, Citation, Hit, Receipt, Refused, Substrate

SHARER, BUILDER, COPIER = "Quillmere Freight", "Ondabrook Foods", "Vextrel Supply"
SECRET = "Our lowest acceptable liability cap for late delivery is four months of fees."
CLAUSE = (
    "The carrier's liability for late delivery is capped at twelve months of fees, "
    "unless the delay was wilful or was concealed from the customer."
)
DERIVED = (
    "For chilled goods, any delay beyond six hours counts as a total loss. "
    "Spoilage is paid at invoice value, outside the yearly cap."
)
QUERY = "liability cap for late delivery"
GOALS = {
    SHARER: "Renew the harbour warehouse lease.",
    BUILDER: "Sign a haulier before the berry season.",
    COPIER: "Rewrite our standard purchase order.",
}


@dataclass(frozen=True)
class Story:
    """What the store answered at each turn. `refusal` is None if it took the uncredited copy."""

    agents: dict[str, Agent]
    principals: list[Agent]
    secret: Receipt
    clause: Receipt
    before: list[Hit]
    opt_in: Receipt
    consent: Receipt
    after: list[Hit]
    derived: Hit | None
    copier_saw: list[Hit]
    refusal: Refused | None
    credited: Receipt
    citations: list[Citation]

    def checks(self) -> dict[str, bool]:
        served = {hit.id for hit in self.after + self.copier_saw}
        citers = {each.tenant for each in self.citations if each.engram == self.clause.id}
        return {
            "Nothing crossed between companies before consent.": not self.before,
            "The shared clause was served, and the private note was not.": (
                self.clause.id in served and self.secret.id not in served
            ),
            "The clause that was built on it names its source.": (
                self.derived is not None and self.clause.id in self.derived.parent_chain
            ),
            "The copy without credit was refused.": (
                self.refusal is not None and self.refusal.rule == "uncited-copy"
            ),
            "The author was told of both citations.": citers == {BUILDER, COPIER},
        }


def play(store: Substrate) -> Story:
    principals = [store.create_tenant(name) for name in (SHARER, BUILDER, COPIER)]
    counsel = principals[0].add_agent("counsel", tier="internal", may_publish=True)
    buyer = principals[1].add_agent("buyer")
    drafter = principals[2].add_agent("drafter")

    secret, clause = counsel.write(SECRET), counsel.write(CLAUSE)
    before = buyer.search(QUERY)
    opt_in = principals[0].opt_in()
    consent = counsel.reclassify(clause.id, "network-public")

    with buyer.step("What should our haulage contract say about delay?") as step:
        after = step.search(QUERY)
        derived = buyer.get(step.write(DERIVED, visibility="tenant-shared").id)

    copier_saw = drafter.search(QUERY)
    refusal = None
    try:
        drafter.write(CLAUSE)
    except Refused as error:
        refusal = error
    credited = drafter.write(CLAUSE, parents=[hit.id for hit in copier_saw])

    # One key in three tenants, for an MCP client to wake to.
    for agent in (counsel, buyer, drafter):
        agent.store_fact("sprint:goal", GOALS[agent.tenant])

    return Story(
        agents={agent.tenant: agent for agent in (counsel, buyer, drafter)},
        principals=principals,
        secret=secret,
        clause=clause,
        before=before,
        opt_in=opt_in,
        consent=consent,
        after=after,
        derived=derived,
        copier_saw=copier_saw,
        refusal=refusal,
        credited=credited,
        citations=counsel.cited_by(),
    )
