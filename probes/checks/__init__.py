"""The probes. Each is a checker over a recorded history, and every one sees every history.

Each module's docstring explains its kinds of finding. A kind may have an ending that says what the
fault needs: -concurrent for a race, -unsettled for a change that the gate did not wait for, and
-across-operators for two operators.
"""

from engramgate.probes.checks import (  # noqa: F401
    attribution_stripping,
    erasure,
    ownership,
    private_leak,
    qnft_forgery,
    replay,
    starvation,
)
