"""A SimPy model of a growing network, which measures when shared patterns surface."""

from engramgate._installation import require_full

require_full("the simulation")

from engramgate.sims.detection.monitor import Sighting
from engramgate.sims.history.drawn import draw_history
from engramgate.sims.history.record import History, load_history
from engramgate.sims.history.replay import Replay, replay
from engramgate.sims.material import Material, load_material
from engramgate.sims.model.network import Network, Tenant
from engramgate.sims.model.watch import Detector
from engramgate.sims.scenario import Scenario, load_scenario
from engramgate.sims.study import Study, simulate
from engramgate.sims.sweep import sweep_grid

__all__ = [
    "Detector",
    "History",
    "Material",
    "Network",
    "Replay",
    "Scenario",
    "Sighting",
    "Study",
    "Tenant",
    "draw_history",
    "load_history",
    "load_material",
    "load_scenario",
    "replay",
    "simulate",
    "sweep_grid",
]
