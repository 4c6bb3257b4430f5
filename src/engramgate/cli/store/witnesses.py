"""The operator's commands for the witnesses that cosign its logs."""

from dataclasses import asdict
from typing import Annotated

import typer

from engramgate.cli.exits import warn
from engramgate.cli.listening import WITNESS_TRAFFIC
from engramgate.cli.store.options import Json, Store, Url, VkeyFile
from engramgate.cli.store.output import failure_records, show, status_after
from engramgate.cli.trusted import text_of


def witnesses(store: Store, json: Json = False) -> None:
    """List the witnesses, and how far behind each is.

    That is the number of logs that have grown since it cosigned.

    With --json it prints witnesses, each as in `add-witness`.
    """
    from engramgate.cli.store.opening import reader

    with reader(store) as memory:
        listed = memory.witnesses.list()
    lines = []
    for each in listed:
        lines += [f"{each.name}  {each.url}  logs behind {each.behind}", f"  {each.vkey}"]
    show(json, {"witnesses": [asdict(each) for each in listed]}, lines or ["No witnesses."])


def add_witness(store: Store, url: Url, vkey: VkeyFile, json: Json = False) -> None:
    """List a witness, or change its URL.

    A witness cosigns each log, so that an operator cannot show different histories to different
    readers unseen. `engramgate witness` runs one.

    With --json it prints name, url, vkey and behind.
    """
    from engramgate.cli.store.opening import writer
    from engramgate.server.exposure import plain_http
    from engramgate.substrate.log.cosignatures import WitnessKey

    key = str(WitnessKey.parse(text_of(vkey), "the witness's"))
    with writer(store) as memory:
        memory.witnesses.add(url, key)
        added = next(each for each in memory.witnesses.list() if each.vkey == key)
        current = memory.current_vkey
    if warning := plain_http(added.url, WITNESS_TRAFFIC):
        warn(warning)
    lines = [f"Listed {added.name} at {added.url}. It must trust this key of yours:", current]
    show(json, asdict(added), lines)


def remove_witness(
    store: Store,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The witness's name, in its key.")],
    json: Json = False,
) -> None:
    """Stop asking a witness to cosign.

    Its cosignatures stay.

    With --json it prints name.
    """
    from engramgate.cli.store.opening import writer

    with writer(store) as memory:
        memory.witnesses.remove(name)
    show(json, {"name": name}, [f"Removed {name}. Its cosignatures stay."])


def cosign(store: Store, json: Json = False) -> int:
    """Have the witnesses cosign each log that has grown.

    It names each witness that fails, and then exits 3. A running `serve` does this every minute.

    With --json it prints failures, each with name, kind and reason.
    """
    from engramgate.cli.store.opening import writer

    with writer(store) as memory:
        failures, listed = memory.witnesses.cosign(), memory.witnesses.list()
    failed = {failure.name for failure in failures}
    lines = [f"{each.name} has cosigned every log." for each in listed if each.name not in failed]
    show(json, {"failures": failure_records(failures)}, lines if listed else ["No witnesses."])
    return status_after(failures, "not cosigned by")
