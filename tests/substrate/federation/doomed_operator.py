"""An operator that serves until it is killed. With a key file, its agent cites without end.

It prints its URL, reads the engram to cite, and then prints each citation once that has returned.
"""

import sys
import time

from engramgate.substrate import Substrate

folder, *key = sys.argv[1:]
store = Substrate(folder, shared=True)
print(store.peers.serve().url, flush=True)
agent = store.load_agent(key[0]) if key else None
parent = input()
while agent:
    print(agent.write("built on it", parents=[parent]).id, flush=True)
    time.sleep(0.002)
