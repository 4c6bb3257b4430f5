import gc
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

# The gate makes many short-lived objects, and looking among them for cycles slows the suites.
gc.set_threshold(20_000)


def missing(reason):
    (pytest.fail if os.environ.get("ENGRAMGATE_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_file():
    """Finds a corpus or a vector file, which are kept outside the repository."""
    root = Path(os.environ.get("ENGRAMGATE_TEST_DATA", Path(__file__).parents[2] / "shared"))

    def find(name):
        path = root / name
        if not path.exists():
            missing(f"{path} is missing: set ENGRAMGATE_TEST_DATA to the folder that holds {name}")
        return path

    return find


@pytest.fixture(scope="module")
def minilm():
    from engramgate import InputError
    from engramgate.substrate import MiniLMEmbedder

    embedder = MiniLMEmbedder()
    try:
        embedder.embed(["warm"])
    except InputError as error:
        missing(str(error))
    return embedder


@pytest.fixture(scope="session")
def aics_witness():
    """The program of a witness that someone else wrote."""
    installed = shutil.which("aics-witness", path=Path(__file__).parents[1] / "build/witness/bin")
    return installed or shutil.which("aics-witness") or missing("run .ci/install-witness first")


@pytest.fixture(scope="session")
def bash():
    return shutil.which("bash") or missing("bash is not on the PATH")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Headless Chromium. Per module, because Playwright holds an event loop while it runs."""
    from playwright.sync_api import Error, sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    programs = list(found) or missing("Chromium is not on the PATH")
    # A confined browser, such as a snap, may launch and yet not reach the tests' files.
    trial = tmp_path_factory.mktemp("browser") / "trial.html"
    trial.write_text("<p>A page</p>")
    faults = []
    with sync_playwright() as playwright:
        for program in programs:
            try:
                launched = playwright.chromium.launch(executable_path=program, timeout=60_000)
                with launched.new_context() as context:
                    context.new_page().goto(trial.as_uri())
            except Error as error:
                faults.append(f"{program} cannot show a page: {error.message.splitlines()[0]}")
            else:
                yield launched
                return
    missing("; ".join(faults))


@pytest.fixture
def open_page(browser):
    """Opens an HTML file. Gives the page, and a list that gains each other request, unsent."""
    context = browser.new_context()

    def open_file(path, width=1100):
        page, requests = context.new_page(), []

        def intercept(route):
            if route.request.url == path.as_uri():
                route.continue_()
            else:
                requests.append(route.request.url)
                route.abort()

        page.route("**/*", intercept)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page, requests

    yield open_file
    context.close()


@pytest.fixture
def illegible():
    """Lists a page's broken words, cut-off boxes and labels under 10 px."""
    return lambda page: page.evaluate(Path(__file__).with_name("illegible.js").read_text())


@pytest.fixture
def engramgate(tmp_path):
    """Runs the command in a process of its own, in `tmp_path`."""

    def run(*arguments, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
        command = [sys.executable, "-m", "engramgate", *map(str, arguments)]
        return subprocess.run(command, text=True, timeout=300, **defaults | options)

    return run


@pytest.fixture
def stores(tmp_path):
    """Puts a user's stores.py, with a sound store and some that are not, in `tmp_path`."""
    return Path(shutil.copy(Path(__file__).parent / "data" / "stores.py", tmp_path))


@pytest.fixture(scope="session")
def postgres():
    """postgres_server.py, with `start(**options)` for a server that fails or skips the test."""
    module = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("postgres_server.py"))))
    advice = "run .ci/install-postgres or set ENGRAMGATE_POSTGRES_BIN"
    module.programs = module.find_programs() or missing(f"PostgreSQL is missing: {advice}")

    @contextmanager
    def start(**options):
        with ExitStack() as stack:
            try:
                server = stack.enter_context(module.started(module.programs, **options))
            except module.Unfit as error:
                missing(f"PostgreSQL in {module.programs} cannot serve, so {advice}: {error}")
            yield server

    module.start = start
    return module


@pytest.fixture(scope="session")
def postgres_server(postgres):
    """PostgreSQL with pgvector on loopback."""
    with postgres.start() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_dsn(postgres_server):
    """Of an ordinary role."""
    return postgres_server.dsn


@pytest.fixture
def new_url(postgres, postgres_dsn):
    """Gives the URL of an empty schema; for a name, always the same."""
    made = {}

    def make(name=None):
        if (name := name or len(made)) not in made:
            made[name] = postgres.new_schema(postgres_dsn)
        return postgres.url_of(postgres_dsn, schema=made[name])

    yield make
    postgres.drop_schemas(postgres_dsn, made.values())


def search_until(target, probe, kind, **options):
    """One probe's result at the default budget, cut short once it has found that kind."""
    from engramgate.probes.config import Config
    from engramgate.probes.gate import locate
    from engramgate.probes.search import Search

    search = Search(target, [probe], Config(), **options)
    for _ in search.histories():
        if (probe, kind) in search.triage.cases:
            break
    (result,) = search.results(locate(target))
    assert (result.verdict, result.reason) == ("fail", "")
    return {finding.kind: finding for finding in result.findings}


@pytest.fixture
def found():
    """The kinds that a probe reports, up to `until`. Polishing them is slow on a server."""
    return lambda target, probe, *, until: set(search_until(target, probe, until, polish=False))


@pytest.fixture
def first_finding():
    return lambda target, probe, kind: search_until(target, probe, kind)[kind]


@pytest.fixture
def chroma_server(tmp_path):
    server = runpy.run_path(str(Path(__file__).with_name("chroma_server.py")))["ChromaServer"]
    with server(tmp_path / "chroma-server") as running:
        yield running
