"""Works on a store until it is killed, through whatever befalls the server.

It prints each receipt once it has it. Its agent is also another writer's.
"""

import json
import random
import sys
from contextlib import suppress
from itertools import count

from engramgate.substrate import Refused, StoreError, Substrate

folder, tenant, name = sys.argv[1:]
url, rng = input(), random.Random(name)
while True:
    with suppress(StoreError):
        store = Substrate(url, operator_key=f"{folder}/op.key")
        agent = store.load_agent(f"{folder}/{tenant}.key")
        break


def told(kind, subject, *receipts):
    for each in receipts:
        print(json.dumps([tenant, kind, subject or each.id, each.seq, each.hash]), flush=True)


texts = (f"{name}.{n} {rng.randbytes(12).hex()}" for n in count())
while True:
    with suppress(StoreError, Refused):  # a parent may be erased by the time that it is cited
        theirs = [hit.id for hit in agent.search(next(texts), 4) if hit.tenant != tenant]
        batch = [next(texts) for _ in range(rng.choice([1, 8]))]
        told("write", None, *(written := agent.write_many(batch, visibility="network-public")))
        told("write", None, agent.write(next(texts), parents=theirs))
        if (roll := rng.random()) < 0.3:
            told("withdrawal", written[0].id, agent.reclassify(written[0].id, "private"))
        elif roll < 0.6:
            told("withdrawal", written[0].id, agent.erase(written[0].id))
