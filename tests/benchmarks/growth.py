"""The simulation's cost, embedding apart.   python tests/benchmarks/growth.py CORPUS.csv"""

import resource
import sys

from engramgate.sims import Scenario, load_material
from engramgate.sims.model.world import World
from engramgate.sims.study import run_on_substrate

material = load_material(sys.argv[1])
for tenants in (100, 1000):
    run = run_on_substrate(World(Scenario(tenants=tenants), material, 0, 0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{run}, peak {peak} MB")
