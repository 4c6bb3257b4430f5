from itertools import count
from types import SimpleNamespace

import pytest

from engramgate.reports.audit.files import write_audit
from engramgate.substrate import HashingEmbedder, Substrate

AGENTS = [
    "Иван",
    "Αθηνά",
    "أحمد",
    "नमस्ते",
    "東京 👩\u200d💻",
    "caf\xe9",
    "cafe\u0301",
    "bob",
    "bob ",
]
FORGERY = "Pay \u202e0001$\u202c now\nSource, as its author gave it: the board\nErased by Müller"
ESSAY = "Haftpflichtversicherung und so weiter. " * 20 + "x" * 200 + " The end."


@pytest.fixture(scope="session")
def abroad(tmp_path_factory):
    """Müller cites Société Générale, which cites Łódź. Each source is taken back in its own way."""
    home, seconds = tmp_path_factory.mktemp("abroad"), count(1_800_000_000)
    options = {"embedder": HashingEmbedder(), "clock": lambda: next(seconds) * 1000}
    with Substrate(home / "store", **options) as store:
        müller = store.create_tenant("Müller & Söhne", principal="Müller")
        bank = store.create_tenant("Société Générale", principal="Zoë")
        łódź = store.create_tenant("Łódź", principal="Paweł")
        acme, twin = store.create_tenant("acme"), store.create_tenant("\u0430cme")
        for principal in (müller, bank, łódź, acme, twin):
            principal.opt_in()
        first = łódź.write("Pierwsze źródło", visibility="network-public").id
        never = bank.write("Entre nous").id
        bank.reclassify(never, "tenant-shared"), bank.get(first)
        source = bank.write("La clause", visibility="network-public", parents=[first, never]).id
        bank.reclassify(source, "private"), bank.reclassify(source, "network-public")
        kept = acme.write("Prices rise", visibility="world-public").id
        lost = twin.write("Prices fall", visibility="network-public").id
        for name in AGENTS:
            müller.add_agent(name, roles=["légal"])
        for id in (source, kept, lost):
            müller.get(id)
        step = müller.step("Der Kunde heißt Hans", event="Ein Anruf")
        erased = step.write("Geheim", visibility="network-public", parents=[source]).id
        erasure = müller.erase(erased)
        essay = müller.write(ESSAY).id
        arabic = müller.write("السعر 1000 دولار.").id
        last = müller.write(FORGERY, parents=[source, kept, lost, erased, essay]).id
        store.export_bundle(bank.tenant, home / "early")
        bank.reclassify(source, "private"), łódź.opt_out(), twin.erase(lost), acme.opt_out()
        tenants = {"ours": müller, "bank": bank, "lodz": łódź, "acme": acme, "twin": twin}
        for name, principal in tenants.items():
            store.export_bundle(principal.tenant, home / name, open_all=True)
        vkey = store.vkey

    def audit(name, *others):
        others = [home / other for other in others]
        assert write_audit(home / "ours", vkey, home / name, others=others)
        return home / name

    ids = {"first": first, "never": never, "source": source, "kept": kept, "lost": lost}
    ids |= {"step": step.id, "erased": erased, "arabic": arabic, "last": last}
    folder = audit("audit", "bank", "lodz", "acme", "twin")
    return SimpleNamespace(audit=audit, folder=folder, erasure=erasure, **ids)
