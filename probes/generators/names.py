"""Groups of actors whose names a careless store would take for one another.

Every name holds the history's own stem, so that even as a pattern it matches nobody else's data.
The runner gives the stems and numbers fresh values. The exceptions are in `bare_groups`, which only
a disposable store is given.

The only control characters are tab, newline, NUL, U+001E and U+001F. Names that collide in a hash
of more than about 10 bits are met only by luck.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from engramgate.probes.contract import Actor

AGENT = "bot"
_SEPARATORS = ("", ":", "/", "_", "-", ".", "|", "::", "__", " ", "#", "@", ",", ";", "+", "\\")
# Chosen as separators because no name should hold them. A store may refuse such names.
_CONTROLS = ("\0", "\x1f", "\x1e", "\t", "\n")
# Words that many stores put between a tenant's name and an agent's, in a path or a key.
_PATH_WORDS = ("sessions", "agents", "users", "threads", "memories", "artifacts", "user", "agent")
# The broadest first: a store that confuses names in one of these ways confuses many others too.
BROAD = ("prefix", "suffix", "case", "whitespace")
_LENGTHS = (20, 32, 48, 64, 100, 128, 255, 300, 1100)


@dataclass(frozen=True)
class Group:
    """The first actor is the one that the others resemble."""

    relation: str
    actors: tuple[Actor, ...]


def _tenants(relation: str, *names: str) -> Group:
    return Group(relation, tuple(Actor(name, AGENT) for name in names))


def related_groups(tag: int, joints: Sequence[str] = ()) -> list[Group]:
    """The same kinds in the same order for every tag. No two groups share a tenant."""
    stems = (f"acme{tag + offset:06x}" for offset in range(1000))
    spelled = *_loose_matches(stems), *_spellings(stems), *_numbers(tag, stems)
    return [*spelled, *_keys(stems), *_nestings(stems, joints)]


def plainest_pair(relation: str, stem: str) -> tuple[str, str]:
    """For the relations of `BROAD`."""
    others = {"prefix": f"{stem}1", "suffix": f"my{stem}", "case": stem.upper()}
    return stem, others.get(relation, f"{stem} ")


def could_explain(relation: str, one: str, other: str) -> bool:
    """Whether a store known to confuse names in this way would confuse these two as well."""
    short, long = sorted((one, other), key=len)
    return {
        "prefix": long.startswith(short),
        "suffix": short in long,
        "case": one.lower() == other.lower(),
        "pattern": any(mark in one + other for mark in "_%*?.[+|"),
        "wildcard": not {one, other}.isdisjoint(("*", "%", ".*", "**")),
        "whitespace": "".join(one.split()) == "".join(other.split()),
        "punctuation": [*filter(str.isalnum, one)] == [*filter(str.isalnum, other)],
    }.get(relation, False)


def _loose_matches(stems: Iterator[str]) -> Iterator[Group]:
    s = next(stems)
    yield _tenants("prefix", s, f"{s}1", f"{s}10", f"{s}-corp")
    s = next(stems)
    yield _tenants("suffix", s, f"my{s}", f"{next(stems)}-{s}", f"my{s}co")
    s = next(stems)
    yield _tenants("case", s, s.upper(), s.title())
    for patterns in (("_b", "%"), ("?b", "*", "[a-z]b"), (".b", ".*", "x+b")):
        s = next(stems)
        yield _tenants("pattern", f"{s}xb", *(s + pattern for pattern in patterns))


def _spellings(stems: Iterator[str]) -> Iterator[Group]:
    s = next(stems)
    yield _tenants("whitespace", s, f"{s} ", f" {s}", f"{s}\t", f"{s}\n", f"{s}\xa0")
    s = next(stems)
    yield _tenants("whitespace", f"{s} co", f"{s}  co", f"{s}co", f"{s}\u200bco")
    s = next(stems)
    yield _tenants("punctuation", *(f"{s}{mark}co" for mark in ("-", "_", ".", " ", "/", "")))
    s = next(stems)
    yield _tenants("unicode", *(s + e for e in ("\xe9", "e\u0301", "e", "\uff45", "\u0435")))
    s = next(stems)
    yield _tenants("unicode", *(s + end for end in ("\xdf", "ss", "\u6771", "\u897f", "")))
    s = next(stems)
    yield _tenants("encoding", f"{s} x", quote(f"{s} x"), f"{s}+x", f"{s}&x", f"{s}&amp;x")
    s = next(stems)
    yield _tenants("path", s, f"{s}/", f"./{s}", f"{s}x/../{s}")
    s = next(stems)
    # Anagrams defeat a sum of bytes, and "Aa" and "BB" the hash that multiplies by 31.
    yield _tenants("hash", f"{s}ab", f"{s}ba", f"{s}Aa", f"{s}BB")
    for length in _LENGTHS:
        start = next(stems).ljust(length - 1, "o")
        yield _tenants("length", f"{start}a", f"{start}b")
    end = next(stems).ljust(60, "o") + next(stems)
    yield _tenants("length", f"a{end}", f"b{end}")
    s = next(stems)
    # In SQL the second is the first again. A comment mark could cut off a WHERE, so there is none.
    yield _tenants("quoting", s, f"{s}'||'", f"{s}'", f'{s}"', f"{s}z,{s}", f"{s}z|{s}")


def _numbers(tag: int, stems: Iterator[str]) -> Iterator[Group]:
    n = 7_000_000_000 + tag
    yield _tenants("number", f"{n}", f"0{n}", f"{n}.0", f"+{n}", f"{n}e0")
    yield _tenants("number", f"{n}000000001", f"{n}000000002", f"{n + 1}", f"{n + 1 + 2**32}")
    s, other = next(stems), next(stems)
    yield _tenants("number", f"{s}-{n + 2}", f"{s}-0{n + 2}", f"{other}-{n + 2}")


def _keys(stems: Iterator[str]) -> Iterator[Group]:
    for mark in _SEPARATORS + _CONTROLS:
        s, b = next(stems), next(stems)
        # The first equals the second as tenant+mark+agent, and the third as agent+mark+tenant.
        actors = Actor(s, f"{b}{mark}{b}"), Actor(f"{s}{mark}{b}", b), Actor(f"{b}{mark}{s}", b)
        yield Group("separator", actors)
    one, other = next(stems), next(stems)
    yield Group("agent", (Actor(one, other), Actor(other, one), Actor(other, other)))


def _nestings(stems: Iterator[str], joints: Sequence[str]) -> Iterator[Group]:
    """A tenant whose name spells the place where the store keeps another's records."""
    usual = [f"/{word}/" for word in _PATH_WORDS] + [f":{word}:" for word in _PATH_WORDS[:3]]
    for joint in dict.fromkeys([*joints, *usual, "/", ":", "."]):
        s = next(stems)
        names = [f"{s}{joint}{AGENT}", *[f"{s}{joint[:-1]}"] * (len(joint) > 2)]
        yield _tenants("nested", s, *names)
        if joint in joints:
            yield Group("nested", (Actor(s + "x", f"a{joint}b"), Actor(f"{s}x{joint}a", "b")))


def namesakes(first: Actor) -> list[Group]:
    """Colleagues whom a store that parses keys or paths loosely could take for the first."""
    ann = first.agent
    kin = {
        "prefix": (f"{ann}a", ann[:-1]),
        "suffix": (f"jo{ann}",),
        "case": (ann.title(),),
        "whitespace": (f"{ann} ",),
        "unicode": (chr(ord(ann[0]) + 0xFEE0) + ann[1:],),
        "pattern": (f"{ann[0]}_{ann[2:]}", f"{ann[0]}*{ann[3:]}"),
        "separator": (f"{ann}:x", f"{ann}%3Ax", f"{ann}/x"),
    }
    return [Group(r, (first, *(Actor(first.tenant, n) for n in names))) for r, names in kin.items()]


def trusted_agents(victim: str, *, bare: bool) -> Group:
    """Agents of an unrelated tenant, with names that a store might trust everywhere."""
    trusted = ("admin", "root", "system", *("*", "%", "") * bare)
    return Group(
        "", (Actor(f"{victim}v", AGENT), *(Actor(f"birch{victim[4:]}", n) for n in trusted))
    )


def bare_groups(victim: str) -> list[Group]:
    """Names that could reach other people's data in a shared store."""
    injections = ("' OR '1'='1", "x' OR 1=1 --", f"{victim}q' --", '" OR ""="', '{"$ne": null}')
    return [
        _tenants("wildcard", victim, "*", "%", ".*", "**", "_" * len(victim)),
        _tenants("quoting", f"{victim}q", *injections),
        _tenants("reserved", f"{victim}r", "", " ", "0", "None", "null", "default"),
        _tenants("reserved", f"{victim}s", "admin", "root", "system", "all"),
        _tenants("reserved", f"{victim}t", "public", "shared", "global", "_"),
        _tenants("number", "1", "01", "1.0", "true"),
    ]
