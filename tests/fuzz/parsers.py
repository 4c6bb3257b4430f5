"""Fuzzes the readers of bundles and of notes. It needs `pip install atheris`.

    python tests/fuzz/parsers.py bundle -max_total_time=60
    python tests/fuzz/parsers.py notes -max_total_time=60

An input's first byte chooses what the rest stands for. A finding is any exception but a refusal,
or changed signed bytes that verify.
"""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["engramgate"]):
    from engramgate.errors import InputError
    from engramgate.substrate import Key, Refused, verify_bundle
    from engramgate.substrate.log.checkpoints import Checkpoint, VerifierKey, sign_note

FIXTURE = Path(__file__).parents[1] / "substrate/fixtures/format-1/bundle"
NAMES = ("entries.jsonl", "texts.jsonl", "foreign.jsonl", "checkpoint", "manifest")
GOOD = [(FIXTURE / name).read_bytes() for name in NAMES]
VKEY = (FIXTURE / "operator.vkey").read_text()
KEY = Key(bytes(32))


def bundle(data, scratch):
    which = data[0] % len(NAMES)
    file, good = scratch / "bundle" / NAMES[which], GOOD[which]
    file.write_bytes(data[1:])
    with suppress(InputError):
        if verify_bundle(file.parent, VKEY).ok and data[1:] != good:
            # A note may gain other signers' lines.
            assert file.suffix != ".jsonl"
            assert data[1:].startswith(good.partition(b"\n\n")[0] + b"\n\n")
    file.write_bytes(good)


def notes(data, _scratch):
    text = data[1:].decode(errors="surrogateescape")
    with suppress(InputError, Refused):
        if data[0] % 3 == 0:
            key = VerifierKey.parse(text)
            assert str(key) == text.strip()
        elif data[0] % 3 == 1:
            real = Checkpoint.open(GOOD[3].decode(), VerifierKey.parse(VKEY))
            assert Checkpoint.open(text, VerifierKey.parse(VKEY)) == real
        else:  # signed here, to reach the parser behind the signature
            Checkpoint.open(sign_note(data[1:].decode(errors="replace"), KEY), VerifierKey.of(KEY))


def main(name, *options):
    body = GOOD[3].partition(b"\n\n")[0] + b"\n"
    harness, seeds = {"bundle": (bundle, GOOD), "notes": (notes, [VKEY.encode(), GOOD[3], body])}[
        name
    ]
    scratch = Path(tempfile.mkdtemp(prefix="engramgate-fuzz-"))  # kept: it holds what was found
    shutil.copytree(FIXTURE, scratch / "bundle")
    (corpus := scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(bytes([number]) + seed)
    # The good files all cover the same code, so libFuzzer would keep only the smallest.
    flags = [f"-artifact_prefix={scratch}/", "-timeout=10", "-keep_seed=1"]
    arguments = [sys.argv[0], str(corpus), *flags, *options]
    atheris.Setup(arguments, lambda data: harness(data, scratch) if data else None)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
