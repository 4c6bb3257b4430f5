import numpy as np
import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, MiniLMEmbedder
from engramgate.substrate.embedders import unit_vectors

pytestmark = pytest.mark.once


def test_minilm_knows_meaning_and_ignores_its_batch(minilm):
    texts = ["my card was stolen", "someone took my wallet", "the rate of exchange " * 200]
    vectors = minilm.embed(texts)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert np.allclose(minilm.embed(texts[:1])[0], vectors[0], atol=1e-5)


def test_minilm_reads_past_its_tokenizer_files_128_tokens(minilm):
    one, two = minilm.embed(["word " * 150 + ending * 50 for ending in ("cat ", "tax ")])
    assert one @ two < 0.99


def test_minilm_from_a_folder(minilm, tmp_path):
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        MiniLMEmbedder(tmp_path).embed(["x"])
    (tmp_path / "tokenizer.json").symlink_to(minilm._file("tokenizer.json"))
    (tmp_path / "model.onnx").symlink_to(minilm._file("onnx/model.onnx"))
    assert np.allclose(MiniLMEmbedder(tmp_path).embed(["x"]), minilm.embed(["x"]))


def test_minilm_is_one_revision_of_the_model(minilm):
    for name in ("tokenizer.json", "onnx/model.onnx"):
        assert "751bff37182d3f1213fa05d7196b954e230abad9" in minilm._file(name)


def test_hashing_vectors_never_change():
    """Stores hold them, under the name hashing-v1."""
    assert HashingEmbedder(8).embed(["The cap, the CAP"]).tolist() == [[0, 0, 0, 0, -1, 2, 0, 2]]


@pytest.mark.parametrize("rows", [[[1.0]], [[float("nan"), 1.0]], []])
def test_a_faulty_embedder_is_named(rows):
    class Faulty:
        name, dimensions = "faulty", 2

        def embed(self, texts):
            return rows

    with pytest.raises(InputError, match="'faulty' returned"):
        unit_vectors(Faulty(), ["x"])
