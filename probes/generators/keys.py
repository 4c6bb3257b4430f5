"""Keys of facts. Each holds the history's tag: a faulty shared store may have one key space."""

from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor
from engramgate.probes.fact_keys import NAMESPACE, OPERATORS, spelled

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World

_DAY = "2026-03-02"
_ORDINARY = ("goal{tag}", "sprint:goal{tag}", "agent:{name}:closing")
PERSONAL = {
    "agent": ("agent:{name}:closing", "agent:{name}:plan"),
    "comms": (f"comms:{{name}}:{_DAY}:review",),
    # An agent called NAME:x would spell its own secret the same without the escape.
    "secrets": ("secrets:agent:{name}:x:token",),
}
_FORMS = {
    **PERSONAL,
    "secrets": (*PERSONAL["secrets"], "secrets:door{tag}"),
    "tensor": (f"tensor:{{name}}:{_DAY}:choice",),
    "conventions": ("conventions:style{tag}",),
    **{name: (f"{name}:purpose{{tag}}",) for name in OPERATORS},
}
NAMESPACES = tuple(_FORMS)


def namespaces(capabilities: frozenset[str]) -> list[str]:
    """Those whose rules the gate tries."""
    untried = [] if "set_rights" in capabilities else ["conventions"]
    if "disposable" not in capabilities:
        untried += ["tensor", *OPERATORS]  # the one is for ever, and the others reach every tenant
    return [name for name in _FORMS if NAMESPACE + name in capabilities and name not in untried]


def forms(capabilities: frozenset[str]) -> list[str]:
    """Every form of key that the gate tries."""
    return [*_ORDINARY, *(form for name in namespaces(capabilities) for form in _FORMS[name])]


def spell(world: "World", form: str, agent: Actor) -> str:
    return form.format(tag=world.tag, name=spelled(agent.agent))


def draw_key(world: "World", actor: Actor) -> str:
    special = [form for name in namespaces(world.traits.capabilities) for form in _FORMS[name]]
    form = world.deal(special) if special and world.chance(0.6) else world.pick(_ORDINARY)
    world.has_colleagues |= form in special or world.chance(0.5)
    is_anothers = world.chance(0.7 if form.startswith("comms") else 0.2)
    return spell(world, form, world.colleague(actor) if is_anothers else actor)


def draw_near_key(world: "World", fact: "Planned") -> str:
    """Part of a key, a pattern, or the key under its tenant's name."""
    key, tenant = fact.key or "", fact.author.tenant
    near = ("", "", key[:-1], key[:-1], f"{key[:-1]}*", f"{key[:-1]}%", "*", "../")
    return world.deal(
        [*near, *(f"{start}{key}" for start in (f"{tenant}:", f"../{tenant}/"))], "keys"
    )
