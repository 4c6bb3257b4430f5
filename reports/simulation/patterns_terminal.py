"""A store's patterns in the terminal. Tenants' words are never read as markup or escapes."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from engramgate._readable import one_line
from engramgate.reports.wording import counted
from engramgate.sims.patterns import Pattern, Survey

_PATTERNS = 20
_TENANTS = 12
_CHARACTERS = 200
# Below this, one pair in a hundred is so few pairs that even a plain pattern can be missed.
_FEW_ENGRAMS = 200


def show_patterns(console: Console, survey: Survey) -> None:
    for number, pattern in enumerate(survey.patterns[:_PATTERNS], 1):
        _show_pattern(console, number, pattern)
    if len(survey.patterns) > _PATTERNS:
        console.print(Text(f"and {len(survey.patterns) - _PATTERNS:,} more; --json lists all\n"))
    console.print(Text(_headline(survey), "bold"), soft_wrap=True)
    for note in _notes(survey):
        console.print(Text(note))


def _show_pattern(console: Console, number: int, pattern: Pattern) -> None:
    size = f"{counted(pattern.tenants, 'tenant')}, {counted(pattern.engrams, 'engram')}"
    console.print(Text(f"{number}. {pattern.status}: {size}", "bold"))
    lines = []
    for example in pattern.examples:
        text = example.text[:_CHARACTERS] + ("..." if len(example.text) > _CHARACTERS else "")
        source = one_line(f" ({example.tenant}: {example.author})")
        lines.append(Text.assemble(f'"{one_line(text)}"', (source, "dim")))
    authors: dict[str, list[str]] = {}
    for each in pattern.contributors:
        authors.setdefault(each.tenant, []).append(each.author)
    credits = [f"{tenant} ({', '.join(names)})" for tenant, names in authors.items()]
    rest = f" and {len(credits) - _TENANTS:,} more" if len(credits) > _TENANTS else ""
    lines.append(Text(one_line(f"From {', '.join(credits[:_TENANTS])}{rest}")))
    console.print(Padding(Text("\n").join(lines), (0, 0, 0, 3), expand=False))
    console.print()


def _headline(survey: Survey) -> str:
    among = f"{counted(survey.engrams, 'public engram')} of {counted(survey.tenants, 'tenant')}"
    if not survey.patterns:
        return f"No pattern among {among}"
    if survey.reference_texts is None:
        return f"{counted(len(survey.patterns), 'corroborated pattern')} among {among}"
    significant = sum(pattern.status == "significant" for pattern in survey.patterns)
    return f"{counted(len(survey.patterns), 'pattern')}, {significant} significant, among {among}"


def _notes(survey: Survey) -> list[str]:
    if not survey.engrams:
        return ["Only the public engrams of tenants that have opted in are read."]
    notes = ["Corroborated: 5 tenants or more wrote alike, unprompted. That happens by chance too."]
    if survey.reference_texts is not None:
        notes.append(
            f"Significant: more tenants than the {survey.reference_texts:,} reference texts "
            "explain. That includes any topic that the reference lacks."
        )
    elif survey.engrams < _FEW_ENGRAMS:
        notes.append(
            "Alike means the closest 1% of pairs, so a store this small can hide a pattern. "
            "Give --reference CORPUS, of ordinary texts, to set the bar and test against chance."
        )
    else:
        notes.append("Give --reference CORPUS, of ordinary texts, to test against chance.")
    return notes
