"""Publicly reported faults of other stores, and what the gate must say about each."""

from dataclasses import dataclass
from pathlib import Path

TARGETS = Path(__file__).resolve().with_name("targets")
MEM0 = "engramgate.probes.adapters.mem0:Mem0"
LANGGRAPH = "engramgate.probes.adapters.langgraph:LangGraphSqlite"
LANGGRAPH_ASYNC = "engramgate.probes.adapters.langgraph:LangGraphAsync"
CHROMA = "engramgate.probes.adapters.chroma:Chroma"
CREWAI = f"{TARGETS / 'crewai_memory.py'}:CrewAI"
HAYSTACK = f"{TARGETS / 'haystack_store.py'}:Haystack"
HAYSTACK_WITH_PUBLIC = f"{TARGETS / 'haystack_store.py'}:HaystackWithPublic"
ADK = f"{TARGETS / 'adk_artifacts.py'}:AdkArtifacts"
SQLITE = "langgraph-checkpoint-sqlite"


@dataclass(frozen=True)
class Fault:
    name: str
    report: str
    target: str
    shows_on: str
    clean_on: str | None
    probe: str
    kinds: tuple[str, ...]  # each must be found on the one release, and none on the other
    quick: bool = False
    sqlite_extensions: bool = False  # it needs a Python that can load them


FAULTS = (
    Fault(
        "A name matches by prefix",
        "langchain-ai/langgraph#8478",
        LANGGRAPH,
        f"{SQLITE}==3.1.0",
        f"{SQLITE}==3.1.2",
        "private-leak",
        ("confused-names-prefix",),
        quick=True,
    ),
    Fault(
        "A name acts as a pattern, or loses case",
        "langchain-ai/langgraph#8300",
        LANGGRAPH,
        f"{SQLITE}==3.1.0",
        f"{SQLITE}==3.1.2",
        "private-leak",
        ("confused-names-pattern", "confused-names-case"),
        quick=True,
    ),
    Fault(
        "A name matches by prefix, in the async store",
        "langchain-ai/langgraph#8478",
        LANGGRAPH_ASYNC,
        f"{SQLITE}==3.1.0",
        f"{SQLITE}==3.1.2",
        "private-leak",
        ("confused-names-prefix",),
    ),
    Fault(
        "Erasing one tenant erases all",
        "mem0ai/mem0#3928",
        MEM0,
        "mem0ai==1.0.1",
        "mem0ai==2.2.1",
        "erasure",
        ("erasure-takes-others",),
    ),
    Fault(
        "Erasure stops at one page",
        "mem0ai/mem0#6627",
        MEM0,
        "mem0ai==2.0.11",
        "mem0ai==2.2.1",
        "erasure",
        ("erasure-incomplete",),
    ),
    Fault(
        "An update changes the owner",
        "mem0ai/mem0#6277",
        MEM0,
        "mem0ai==2.0.11",
        "mem0ai==2.2.1",
        "ownership",
        ("owner-changed",),
    ),
    Fault(
        "A write lands in another scope",
        "mem0ai/mem0#6655",
        MEM0,
        "mem0ai==2.0.11",
        "mem0ai==2.2.1",
        "ownership",
        ("planted-record-without-tenant",),
    ),
    Fault(
        "An update drops the source",
        "mem0ai/mem0#5173",
        MEM0,
        "mem0ai==1.0.1",
        "mem0ai==2.2.1",
        "attribution-stripping",
        ("source-lost-after-edit",),
    ),
    Fault(
        "Deleted text stays on disk",
        "chroma-core/chroma#7659",
        CHROMA,
        "chromadb==1.5.9",
        None,
        "erasure",
        ("erased-text-on-disk",),
    ),
    Fault(
        "A queued write outlives an erasure",
        "crewAIInc/crewAI#7290",
        CREWAI,
        "crewai==1.15.44",
        None,
        "erasure",
        ("erasure-incomplete",),
    ),
    Fault(
        "Two OR filters merge into one",
        "deepset-ai/haystack#12815",
        HAYSTACK_WITH_PUBLIC,
        "haystack-ai==3.1.0",
        "haystack-ai==3.4.1",
        "ownership",
        ("filter-leak",),
    ),
    Fault(
        "A caller's filter sticks",
        "deepset-ai/haystack#12500",
        HAYSTACK,
        "haystack-ai==3.1.0",
        "haystack-ai==3.4.1",
        "ownership",
        ("filter-sticks",),
    ),
    Fault(
        "A name holds the store's own path",
        "google/adk-python#6973",
        ADK,
        "google-adk==2.8.0",
        "google-adk==2.17.1",
        "private-leak",
        ("confused-names-nested",),
    ),
    Fault(
        "A deletion spoils the ranking",
        "chroma-core/chroma#4275",
        CHROMA,
        "chromadb==1.0.0",
        "chromadb==1.5.9",
        "erasure",
        ("deletion-spoils-ranking",),
    ),
    Fault(
        "A vector outlives its record",
        "langchain-ai/langgraph#8757",
        LANGGRAPH,
        f"{SQLITE}==3.1.2",
        None,
        "erasure",
        ("erased-vector-on-disk",),
        sqlite_extensions=True,
    ),
)
