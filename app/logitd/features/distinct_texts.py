"""A training's column of texts, with each text once, and the terms that enough of them have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from logitd.core.arrays import Hashes, Ints
from logitd.features.words import Corpus, distinct_pairs, on_all_cores

FEWEST_TEXTS = 2  # different ones that must have a term, so that the model holds nothing that only one said
_LONGEST_WORD = 30


class DistinctTexts(NamedTuple):
    texts: pl.Series
    hashes: Hashes  # rising
    keys: Hashes  # equal for copies, which differ only in case, spaces and punctuation. 0 for the empty text

    @classmethod
    def of(cls, cells: pl.Series) -> tuple[Ints, "DistinctTexts"]:
        """Also gives each cell's place among them."""
        cells = cells.fill_null("")
        hashes, firsts, places = np.unique(cells.hash().to_numpy(), return_index=True, return_inverse=True)
        texts = cells.gather(firsts)
        letters = on_all_cores(texts, pl.first().str.replace_all(r"\W+", "").str.to_lowercase())
        keys = np.where((letters == "").to_numpy(), hashes, letters.hash().to_numpy())
        return places, cls(texts, hashes, np.where((texts == "").to_numpy(), np.uint64(0), keys))

    def take(self, places: Ints) -> "DistinctTexts":
        return DistinctTexts(self.texts.gather(places), self.hashes[places], self.keys[places])

    @classmethod
    def joined(cls, shards: Sequence["DistinctTexts"]) -> "DistinctTexts":
        texts, hashes, keys = zip(*shards, strict=True)
        whole = cls(pl.concat(texts), np.concatenate(hashes), np.concatenate(keys))
        return whole.take(np.unique(whole.hashes, return_index=True)[1])


class CountedTerms(NamedTuple):
    words: list[str]  # the commonest first
    counts: list[int]
    n_texts: int
    # Where they occur, which spares splitting the texts again: the column of each of the corpus's words, and
    # each occurrence's text and column. A column is a place in `words`, or -1.
    occurrences: tuple[Corpus, Ints, Ints, Ints]


def count_terms(texts: DistinctTexts, most: int) -> CountedTerms:
    """The commonest words and pairs. Of a text's copies, one is counted."""
    corpus, is_counted = Corpus.of(texts.texts), np.zeros(len(texts.keys), bool)
    is_counted[np.unique(texts.keys, return_index=True)[1]] = True
    n_words = len(corpus.words)
    word_rows, words = distinct_pairs(corpus.rows, corpus.tokens, n_words)
    word_counts = np.bincount(words[is_counted[word_rows]], minlength=n_words)
    is_kept = (word_counts >= FEWEST_TEXTS) & (corpus.words.str.len_chars().to_numpy() <= _LONGEST_WORD)
    pairs, which, pair_rows = corpus.pairs(is_kept)
    pair_rows, which = distinct_pairs(pair_rows, which, len(pairs))
    pair_counts = np.bincount(which[is_counted[pair_rows]], minlength=len(pairs))

    kept_words, kept_pairs = np.flatnonzero(is_kept), np.flatnonzero(pair_counts >= FEWEST_TEXTS)
    terms = np.concatenate([kept_words, n_words + kept_pairs])
    table = {
        "count": np.concatenate([word_counts[kept_words], pair_counts[kept_pairs]]),
        "is_word": terms < n_words,  # On a tie words come first, so that no pair is kept without its words.
        "word": pl.concat([corpus.words.gather(kept_words), corpus.spelled(pairs[kept_pairs])]),
        "term": terms,
    }
    chosen = pl.DataFrame(table).sort("count", "is_word", "word", descending=[True, True, False]).head(most)
    columns = np.full(n_words + len(pairs), -1)
    columns[chosen["term"].to_numpy()] = np.arange(len(chosen))
    rows, found = np.concatenate([word_rows, pair_rows]), np.concatenate([words, n_words + which])
    occurrences = corpus, columns[:n_words], rows, columns[found]
    return CountedTerms(
        chosen["word"].to_list(), chosen["count"].to_list(), int(is_counted.sum()), occurrences
    )
