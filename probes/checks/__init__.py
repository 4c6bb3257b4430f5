"""The probes. Each is a checker over a recorded history, and every one sees every history."""

from engramgate.probes.checks import (  # noqa: F401
    attribution_stripping,
    erasure,
    ownership,
    private_leak,
    qnft_forgery,
    replay,
    starvation,
)
