"""Stores that were written from the contract alone, without sight of the probes."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
