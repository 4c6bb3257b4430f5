import os
from itertools import islice

import pytest

from engramgate.probes import PROBES
from engramgate.probes.config import Config
from engramgate.probes.reference import Reference
from engramgate.probes.search import Search
from engramgate.substrate.index.chroma_http import Client

BUDGET = os.environ.get("ENGRAMGATE_SERVER_BUDGET")  # without one, each probe's first histories
WITH_HUNDREDS_OF_TENANTS = ("private-leak", "ownership", "erasure")


@pytest.mark.long
@pytest.mark.parametrize("probe", PROBES)
def test_the_reference_passes_with_its_index_on_a_server(chroma_server, probe):
    class OnServer(Reference):
        def open_substrate(self, folder, **options):
            if not BUDGET or probe not in WITH_HUNDREDS_OF_TENANTS:
                options["exact_limit"] = 0
            return super().open_substrate(folder, index_url=chroma_server.url, **options)

        def compact(self):
            collections.extend(client.names())
            super().compact()

        def close(self):
            self.compact()  # drops its collections, for which the server would run out of files
            super().close()

    client, collections = Client(chroma_server.url, None), []
    search = Search(OnServer, [probe], Config(budget=BUDGET or "quick"))
    list(islice(search.histories(), None if BUDGET else 8))
    (result,) = search.results()
    assert not search.triage.cases
    assert result.verdict == "pass" or (not BUDGET and "never" in result.reason), result.reason
    assert collections
