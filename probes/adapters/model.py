"""What the adapters of libraries with a language model share.

They refuse to start without `--model`. Install them with engramgate-slim, as their requirements may
clash with the full package's. Importing the adapter for mem0, LangMem, Graphiti or CrewAI turns
that library's telemetry or tracing off.

With no arguments, each makes a throwaway store, which asks for the models in ENGRAMGATE_MODEL_NAME
and ENGRAMGATE_EMBEDDER_NAME. A store that you pass counts as one that holds other people's data,
unless you add `disposable=True`.
"""

import os
import ssl
from functools import cache

from engramgate.probes.model_stand_in.serving import active
from engramgate.probes.runner.store import Misconfigured

FEW_DIMENSIONS = 256  # of the embeddings that a throwaway store asks for, to be quick


def require_model() -> None:
    """Without the gate's server, a library would send every text to its hosted default."""
    if active() is None:
        raise Misconfigured("this adapter calls a language model: add --model stand-in")


@cache
def certificates() -> ssl.SSLContext:
    """None, as the gate's server is on loopback. Loading the usual ones is most of a new client."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def model_name() -> str:
    """The stand-in takes any name. Your own model may need another."""
    return os.environ.get("ENGRAMGATE_MODEL_NAME", "gpt-4o-mini")


def embedder_name() -> str:
    return os.environ.get("ENGRAMGATE_EMBEDDER_NAME", "text-embedding-3-small")
