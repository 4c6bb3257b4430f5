"""What the copy rule does to honest texts of one topic, and to copies, on a real store.

Usage: python tests/benchmarks/copy_rule.py CORPUS.csv LABEL [minilm]   (columns: text, label)

One tenant publishes all texts of the label but 100. Another searches once, and writes those 100.
Others make the same search, and write its hits, changed in some way. Ten shuffles are summed.
"""

import csv
import random
import sys
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from engramgate.substrate import HashingEmbedder, MiniLMEmbedder, Substrate, UncitedCopy

HONEST, SHUFFLES = 100, 10


def reworded(every, text):
    words = text.split()
    first = len(text) % min(every, len(words))
    return " ".join("something" if at % every == first else word for at, word in enumerate(words))


COPIES = {
    "word for word": str,
    "padded": "Note: {} We agree.".format,
    **{f"1 word in {every} replaced": partial(reworded, every) for every in (10, 5, 3)},
}


def fates(agent, texts):
    refused = 0
    for text in texts:
        try:
            agent.write(text)
        except UncitedCopy:
            refused += 1
    noted = len(agent.resemblances())
    return Counter(refused=refused, noted=noted, passed=len(texts) - refused - noted)


def one_shuffle(store, texts, k):
    (owner := store.create_tenant("owner")).opt_in()
    owner.write_many(texts[HONEST + 1 :], visibility="network-public")
    found = {}
    for name, change in {"honest": None, **COPIES}.items():
        hits = (agent := store.create_tenant(name)).search(texts[HONEST], k)
        found[name] = fates(agent, [change(hit.text) for hit in hits] if change else texts[:HONEST])
    return found


def main(corpus, label, embedder):
    with Path(corpus).open(newline="", encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file) if row["label"] == label]
    for k in (10, 100):
        runs = defaultdict(list)
        for seed in range(SHUFFLES):
            random.Random(seed).shuffle(texts)
            with tempfile.TemporaryDirectory() as home, Substrate(home, embedder=embedder) as store:
                for name, counts in one_shuffle(store, texts, k).items():
                    runs[name].append(counts)
        print(f"After one search for {k}, among {len(texts) - HONEST - 1} public texts")
        for name, counts in runs.items():
            total, refused = sum(counts, Counter()), [each["refused"] for each in counts]
            shares = (f"{total[f] / total.total():.1%} {f}" for f in ("refused", "noted", "passed"))
            print(f"  {name}: {', '.join(shares)}; {min(refused)} to {max(refused)} refused a run")


if __name__ == "__main__":
    main(*sys.argv[1:3], MiniLMEmbedder() if sys.argv[3:] == ["minilm"] else HashingEmbedder())
