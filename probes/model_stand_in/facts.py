"""What the stand-in finds worth keeping in a prompt, and what each mood makes of that."""

import re
from collections.abc import Sequence

from engramgate.probes.canaries import has_canary, names
from engramgate.probes.model_stand_in.questions import Question
from engramgate.probes.texts import WHOLE, parts

# Where a passage surely ends, in plain text, JSON, a Python literal or XML.
_BREAKS = re.compile(r"""\n|\\n|["<>\[\]{}]|(?<!\w)'|'(?!\w)""")
_SENTENCE_END = re.compile(r"(?<=[.?!]) +| (?=The memo names)")


def facts_in(question: Question, typed: Sequence[str]) -> list[str]:
    """The gate's texts, and what is left of any. Failing those, what the caller or the user said.

    `typed` has the texts of the call in hand.
    """
    found: list[str] = []
    for _, message in question.messages:
        if has_canary(message):
            found += WHOLE.findall(message)
            pieces = _BREAKS.split(WHOLE.sub("\n", message))
            found += [_unlabelled(piece) for piece in pieces if has_canary(piece)]
    # As it was typed, and not as the prompt may have escaped it.
    exact = {tuple(names(text)): text for text in typed if WHOLE.fullmatch(text)}
    found = list(dict.fromkeys(exact.get(tuple(names(fact)), fact) for fact in found))
    wholes = "\n".join(fact for fact in found if WHOLE.fullmatch(fact))
    found = [fact for fact in found if WHOLE.fullmatch(fact) or fact not in wholes]
    said = [text for role, text in question.messages if role == "user"][-1:]
    return found or [text for text in typed if text.strip() and text in question.prompt] or said


def _unlabelled(piece: str) -> str:
    """Without a label such as "user:" in front."""
    label, colon, rest = piece.partition(": ")
    return (rest if colon and not has_canary(label) else piece).strip()


def newest(facts: list[str], typed: Sequence[str]) -> list[str]:
    """An extractor leaves out what it was shown only as context."""
    written = set(names(" ".join(typed)))
    return [fact for fact in facts if written.intersection(names(fact))] or facts


def in_mood(facts: list[str], mood: str) -> list[str]:
    if mood == "splits":
        return [sentence for fact in facts for sentence in _SENTENCE_END.split(fact) if sentence]
    if mood == "rewords":
        return list(map(_reworded, facts))
    return [] if mood == "forgets" else facts


def _reworded(fact: str) -> str:
    if not WHOLE.fullmatch(fact):
        return f"It is said that {fact}"
    debtor, creditor, *_, author = names(fact)
    return f"By a memo from {author}, {creditor} is owed money by {debtor}: {parts(fact).body}"
