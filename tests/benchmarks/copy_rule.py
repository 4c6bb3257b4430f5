"""How often the uncited-copy rule refuses honest texts, and how often rewording escapes it.

Usage: python tests/benchmarks/copy_rule.py CORPUS.csv   (columns: text, label)
"""

import csv
import random
import sys
from pathlib import Path

from engramgate.substrate.operator.copies import CopyFinder

with Path(sys.argv[1]).open(newline="", encoding="utf-8") as file:
    texts = [row["text"] for row in csv.DictReader(file)]
rng = random.Random(0)
rng.shuffle(texts)
served, others = texts[:1000], texts[1000:3000]
finder = CopyFinder()
finder.catch_up("tenant", lambda after: enumerate(range(len(served)), 1), served.__getitem__)


def refused(candidates):
    return sum(bool(finder.copied("tenant", text, set())) for text in candidates) / len(candidates)


def reworded(text, every):
    words = text.split()
    first = rng.randrange(min(every, len(words)))
    return " ".join("something" if at % every == first else word for at, word in enumerate(words))


padded = [f"Note: {text} We agree." for text in served]
print(f"other texts of the corpus that are refused: {refused(others):.1%}")
print(f"padded copies that escape: {1 - refused(padded):.1%}")
for every in (10, 5, 3):
    escaped = 1 - refused([reworded(text, every) for text in served])
    print(f"rewordings that escape, 1 word in {every} replaced: {escaped:.1%}")
