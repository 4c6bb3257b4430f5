"""Reads files of texts: a corpus, or a history of who wrote what and when."""

from engramgate.corpus.history import History, read_history
from engramgate.corpus.texts import Corpus, read_corpus

__all__ = ["Corpus", "History", "read_corpus", "read_history"]
