"""Who may read an engram. `may_read` is the only statement of that rule."""

from typing import Literal, NamedTuple, get_args

Visibility = Literal["private", "tenant-shared", "network-public", "world-public"]
Tier = Literal["principal", "internal", "member"]

VISIBILITIES: tuple[Visibility, ...] = get_args(Visibility)
TIERS: tuple[Tier, ...] = get_args(Tier)
PUBLIC: tuple[Visibility, ...] = ("network-public", "world-public")


class Actor(NamedTuple):
    """An agent, or the operator, as one tenant's log has it. `key` is None while revoked."""

    qnft: str
    tenant: str
    name: str
    cause: str
    key: str | None
    tier: Tier | Literal["operator"]
    roles: tuple[str, ...] = ()
    may_publish: bool = False
    n: int = 0


STRANGER = Actor("", "", "", "", None, "member")  # an agent of some other tenant


class Label(NamedTuple):
    """All that decides who reads an engram. `tenant` and `author` are QNFTs."""

    tenant: str
    author: str
    visibility: Visibility
    roles: tuple[str, ...] = ()
    no_read: bool = False
    author_only: bool = False


class Readers(NamedTuple):
    """The part of a fact's label that its writer chooses. The defaults are a new key's."""

    visibility: Visibility = "tenant-shared"
    roles: tuple[str, ...] = ()
    no_read: bool = False

    def amended(
        self, visibility: Visibility | None, roles: tuple[str, ...] | None, no_read: bool | None
    ) -> "Readers":
        """What is None is kept, unless it cannot stand beside what is named."""
        no_read = self.no_read if no_read is None else no_read
        if visibility is None:
            is_displaced = roles or (no_read and self.visibility in PUBLIC)
            visibility = "tenant-shared" if is_displaced else self.visibility
        if roles is None:
            roles = self.roles if visibility == "tenant-shared" else ()
        return Readers(visibility, roles, no_read)


def may_cross(label: Label, owner_opted_in: bool, owner_consents: bool) -> bool:
    """Whether another operator's tenants may read it. `owner_consents` is to that operator."""
    return owner_consents and may_read(STRANGER, label, owner_opted_in)


def may_read(
    reader: Actor | None, label: Label, owner_opted_in: bool, *, by_key: bool = False
) -> bool:
    """`reader` is None for someone with no identity. `by_key` is a read by a fact's exact key."""
    if label.no_read and not by_key:
        return False
    if label.author_only:
        return reader is not None and reader.qnft == label.author
    if label.visibility == "world-public":
        return True
    if reader is None:
        return False
    if reader.tenant != label.tenant:
        return label.visibility == "network-public" and owner_opted_in
    # Private is the default, so without the author a member could not find its own writes.
    if reader.tier in ("principal", "internal") or reader.qnft == label.author:
        return True
    if label.visibility == "private":
        return False
    return not label.roles or not set(label.roles).isdisjoint(reader.roles)
