import hashlib
from pathlib import Path

import pytest

from engramgate.reports.gate.files import read_gate, write_gate
from engramgate.reports.gate.signed_run import sign_run, verify_run
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.identity import Key

DATA = Path(__file__).parents[1] / "data"
RESULT = read_gate(DATA / "gate-v1.json")


@pytest.fixture
def vkey(tmp_path):
    """Leaves a signed run, with a finding, in `tmp_path`."""
    key = Key.generate()
    write_gate(RESULT, tmp_path)
    sign_run(RESULT, tmp_path, key, None)
    assert verify_run(tmp_path, str(VerifierKey.of(key))).ok
    return str(VerifierKey.of(key))


@pytest.mark.long
def test_a_signed_run_names_its_target_and_seed(engramgate, stores, tmp_path):
    assert engramgate("keygen", "ci.key").returncode == 0
    assert (tmp_path / "ci.key").stat().st_mode & 0o777 == 0o600
    options = ("--target", "stores.py:Sound", "--seed", 5, "--sign", "ci.key", "--out", "out")
    assert engramgate("gate", "--budget", "quick", *options).returncode == 0
    checked = verify_run(tmp_path / "out", (tmp_path / "ci.vkey").read_text())
    assert (checked.run.target, checked.run.seed) == ("stores.py:Sound", 5)
    assert hashlib.sha256(stores.read_bytes()).hexdigest() in str(checked)


@pytest.mark.parametrize("name", ["ci.key", "ci.vkey"])
def test_keygen_overwrites_nothing(engramgate, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert engramgate("keygen", "ci.key").returncode == 2
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_a_bad_key_is_found_before_the_run(engramgate, tmp_path):
    (tmp_path / "ci.key").write_text("no key")
    done = engramgate("gate", "--sign", "ci.key", "--out", "out")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert not (tmp_path / "out").exists()


def test_any_changed_or_missing_file_fails(vkey, tmp_path):
    files = list(tmp_path.iterdir())
    assert {file.suffix for file in files} == {".json", ".html", ".xml", ".md", ".py", ".sig"}
    for file in files:
        good = file.read_bytes()
        file.write_bytes(bytes([good[0] ^ 1]) + good[1:])
        assert not verify_run(tmp_path, vkey).ok
        file.unlink()
        assert file.name in verify_run(tmp_path, vkey).reason
        file.write_bytes(good)


def test_another_key_fails(vkey, tmp_path):
    assert "not signed by" in str(verify_run(tmp_path, str(VerifierKey.of(Key.generate()))))


def test_an_unsigned_rerun_leaves_no_signature(vkey, tmp_path):
    write_gate(RESULT, tmp_path)
    assert not (tmp_path / "gate.sig").exists()


def test_format_1_still_verifies():
    folder = DATA / "signed-run-v1"
    assert verify_run(folder, (folder / "signer.vkey").read_text()).run.seed == 7
