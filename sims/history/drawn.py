"""A history drawn from a scenario, to try the method where the truth is known."""

from datetime import UTC, datetime, timedelta

import pandas as pd

from engramgate.sims.material import Material, load_material
from engramgate.sims.model.world import World
from engramgate.sims.scenario import Scenario

_START = datetime(2025, 1, 1, tzinfo=UTC)


def draw_history(
    scenario: Scenario | None = None, material: Material | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Columns `tenant`, `time`, `text` and `label`, from 2025 until the last tenant has arrived."""
    scenario, material = (scenario or Scenario()).replace(), material or load_material()
    world, labels = World(scenario, material, seed, 0), material.label_names
    rows = [
        (f"tenant {tenant + 1}", day, material.texts[text], labels[material.labels[text]])
        for tenant in range(scenario.tenants)
        for day, text, _ in zip(*world.writes(tenant, False), strict=True)
        if day < world.arrival_days[-1]
    ]
    table = pd.DataFrame(rows, columns=["tenant", "time", "text", "label"])
    table["time"] = [_START + timedelta(seconds=round(day * 86_400)) for day in table["time"]]
    return table.sort_values("time", kind="stable", ignore_index=True)
