"""The model's store as the reference memory: signatures, SQLite and Chroma."""

from collections.abc import Sequence
from pathlib import Path

from engramgate.sims.material import Material
from engramgate.sims.model.memory import Parents, Writers
from engramgate.substrate import Agent, Step, Substrate, verify_log
from engramgate.substrate.embedders import Vectors

_BATCH = 1000


class _Lookup:
    """An embedder that knows the material's vectors already."""

    def __init__(self, material: Material) -> None:
        self.name, self.dimensions = material.embedder, material.vectors.shape[1]
        self.row_of = {text: row for row, text in enumerate(material.texts)}
        self._vectors = material.vectors

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._vectors[[self.row_of[text] for text in texts]]


class SubstrateMemory:
    def __init__(self, material: Material, folder: Path, exact_limit: int | None) -> None:
        self._texts, self._lookup = material.texts, _Lookup(material)
        self.store = Substrate(folder, embedder=self._lookup, exact_limit=exact_limit)
        self._outsider = self.store.create_tenant("monitor")
        self._agents: list[Agent] = []
        self._written: list[tuple[Agent, str]] = []
        self._number: dict[str, int] = {}
        self._step: Step | None = None
        self._last_hits: Parents = ()
        self._writers = Writers(material)

    def join(self, tenant: int, opted_in: bool) -> None:
        self._agents.append(agent := self.store.create_tenant(str(tenant)))
        if opted_in:
            agent.opt_in()

    def write(self, tenant: int, texts: Sequence[int], *, derived: bool) -> list[Parents]:
        agent = self._agents[tenant]
        intended = self._writers.write(tenant, texts, self._last_hits if derived else ())
        if len(texts) > 1 and not any(intended):
            for start in range(0, len(texts), _BATCH):
                batch = (self._texts[text] for text in texts[start : start + _BATCH])
                for receipt in agent.write_many(batch):
                    self._note(agent, receipt.id)
            return [()] * len(texts)
        writer = self._step if derived and self._step else agent
        return [self._write_one(agent, writer, *each) for each in zip(texts, intended, strict=True)]

    def _write_one(self, agent: Agent, writer: Agent | Step, text: int, cited: Parents) -> Parents:
        parents = [self._written[parent][1] for parent in cited]
        self._note(agent, engram := writer.write(self._texts[text], parents=parents).id)
        stored = agent.get(engram) if parents else None
        return tuple(self._number[parent] for parent in stored.parent_chain) if stored else ()

    def _note(self, agent: Agent, engram: str) -> None:
        self._number[engram] = len(self._written)
        self._written.append((agent, engram))

    def promote(self, engram: int) -> None:
        agent, qnft = self._written[engram]
        agent.reclassify(qnft, "network-public")

    def opt_out(self, tenant: int) -> None:
        self._agents[tenant].opt_out()

    def search(self, tenant: int, query: int, k: int) -> list[int]:
        self._step = self._agents[tenant].step("Look for earlier answers.")
        hits = [self._number[hit.id] for hit in self._step.search(self._texts[query], k)]
        self._writers.serve(tenant, hits)
        self._last_hits = tuple(hits)
        return hits

    def observe(self, engram: int) -> tuple[int, int] | None:
        hit = self._outsider.get(self._written[engram][1])
        return (int(hit.tenant), self._lookup.row_of[hit.text]) if hit else None

    def citations(self) -> int:
        return sum(len(agent.cited_by()) for agent in self._agents)

    def verify(self) -> tuple[bool, int]:
        """Whether every log verifies against its checkpoint, and how many entries did."""
        store = self.store
        verdicts = [
            verify_log(store.export_log(name), store.vkey, checkpoint=store.checkpoint(name))
            for name in store.tenants()
        ]
        return all(verdicts), sum(verdict.entries for verdict in verdicts)
