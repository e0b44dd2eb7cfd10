"""Sentences: a term for each word and each pair of neighbouring words that several training texts have.

A term's value is its inverse document frequency if the text has it, and each text's values are scaled to length 1.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.common.pools import in_parallel
from logitd.common.stored import ensure
from logitd.core.arrays import Floats, Hashes, Ints, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.feature import Cells, LearnedFeature, Takes
from logitd.features.sparse import Entries, SparseFeature, gauges_of
from logitd.features.words import Corpus, distinct_pairs, readable, split
from logitd.table.values.notation import Notation

if TYPE_CHECKING:
    import polars as pl

    from logitd.features.distinct_texts import DistinctTexts
    from logitd.table.table import Table

_MOST_TERMS = 100_000
_SAMPLE_WORDS = 1_500_000  # from which the terms are learned. Each takes about 110 bytes meanwhile
_MANY_CHARACTERS = 2**21  # Splitting these in Python takes as long as loading polars.
_RUN_BYTES = 2**20  # of text that is split at once


class TextFeature(SparseFeature):
    takes: ClassVar[Takes] = "text"
    needs_tuned_C: ClassVar[bool] = True
    warns_above: ClassVar[float] = 1 - 1e-9

    kind: str = "text"
    words: list[str]  # the commonest first. A pair has a space between its two
    counts: list[Annotated[int, Field(gt=0)]]  # of the different training texts that have each
    n_texts: int = Field(lt=2**53)

    def model_post_init(self, _: Any) -> None:
        are_sound = 0 < len(self.words) == len(set(self.words)) == len(self.counts)
        ensure(are_sound, "a text's words repeat, or lack counts")
        ensure(max(self.counts) <= self.n_texts, "a text's counts are too high")

    @classmethod
    def extract(cls, table: "Table", name: str, notation: Notation) -> tuple[Ints, "DistinctTexts"]:
        from logitd.features.distinct_texts import DistinctTexts  # loads polars

        return DistinctTexts.of(table.texts(name))

    @classmethod
    def copy_keys(cls, handles: Ints, column: "DistinctTexts") -> Hashes:
        return column.keys[handles]

    @classmethod
    def statistics(
        cls, column: "DistinctTexts", train: Ints, test: Ints, weight: Floats | None, n_rows: int = 1
    ) -> tuple["DistinctTexts", Ints | None]:
        """The training texts and each row's place among them; or those with the lowest keys, which shards agree on."""
        # About its words: six bytes each in ASCII, and in the scripts of three bytes a character, one each.
        n_bytes, n_characters = (
            float(sizes.sum()) for sizes in (column.texts.str.len_bytes(), column.texts.str.len_chars())
        )
        n_words = max(n_bytes / 6, (n_bytes - n_characters) / 2, 1)
        most = _SAMPLE_WORDS * len(column.texts) / n_words
        distinct, places = np.unique(train, return_inverse=True)
        chosen = distinct[column.keys[distinct] <= most / n_rows * 2.0**64]
        return column.take(chosen), places if len(chosen) == len(distinct) else None

    @classmethod
    def learn(cls, name: str, notation: Notation, shards: list[Any], most_terms: int = 1) -> LearnedFeature:
        from logitd.features.distinct_texts import FEWEST_TEXTS, DistinctTexts, count_terms

        texts, places = zip(*shards, strict=True)
        words, counts, n_texts, occurrences = count_terms(
            DistinctTexts.joined(texts), min(most_terms, _MOST_TERMS)
        )
        if not words:
            raise InvalidInput(
                "no_words",
                f"No word occurs in {FEWEST_TEXTS} different training texts of {quoted(name)}, so nothing can be "
                "learned from it. Add rows, or name it in exclude.",
            )
        feature = cls(name=name, notation=notation, words=words, counts=counts, n_texts=n_texts)
        if len(shards) > 1 or places[0] is None:
            return LearnedFeature(feature)
        return LearnedFeature(feature, [feature._of_corpus(*occurrences).take(places[0])])

    @classmethod
    def gaps_in(cls, table: "Table", name: str, notation: Notation) -> Mask:
        return table.texts(name).is_null().to_numpy()

    def entries(self, column: "DistinctTexts", handles: Ints) -> Entries:
        distinct, places = np.unique(handles, return_inverse=True)
        return self._of_series(column.texts.gather(distinct)).take(places)

    @property
    def n_terms(self) -> int:
        return len(self.words)

    def labels(self, columns: Sequence[int]) -> list[str]:
        return readable(list(map(self.words.__getitem__, columns)))

    def read(self, cells: Cells) -> Entries:
        if not isinstance(texts := cells.texts(), list):
            return self._of_series(texts)
        if sum(map(len, texts)) > _MANY_CHARACTERS:
            import polars as pl

            with suppress(UnicodeEncodeError):  # polars cannot hold half a character.
                return self._of_series(pl.Series(texts, dtype=pl.String))
        return self._of_list(texts)

    def _of_list(self, texts: list[str]) -> Entries:
        find, starts, columns, gauges = self._columns.get, [0], list[int](), []
        for words in map(split, texts):
            found = list(map(find, words))
            gauges.append((len(words), found.count(None) / (len(words) or 1)))
            terms: set[Any] = {*found, *map(find, map(" ".join, pairwise(words)))}
            terms.discard(None)
            columns += sorted(terms)
            starts.append(len(columns))
        terms_by_row = self._scaled(np.array(starts), np.array(columns, np.intp))
        return Entries(terms_by_row, np.array(gauges).reshape(-1, 2))

    def _of_series(self, texts: "pl.Series") -> Entries:
        runs = list(in_parallel(self._of_run, _runs(texts)))
        return Entries(Sparse.joined([run.terms for run in runs]), np.vstack([run.gauges for run in runs]))

    def _of_run(self, texts: "pl.Series") -> Entries:
        corpus = Corpus.of(texts)
        of_words = self._find(corpus.words)
        pairs, which, pair_rows = corpus.pairs(of_words >= 0)
        columns = np.concatenate([of_words[corpus.tokens], self._find(corpus.spelled(pairs))[which]])
        return self._of_corpus(corpus, of_words, np.concatenate([corpus.rows, pair_rows]), columns)

    def _of_corpus(self, corpus: Corpus, of_words: Ints, rows: Ints, columns: Ints) -> Entries:
        """From the text and the column of each term that occurs. An unknown one has the column -1."""
        n_rows, is_known = len(corpus.lengths), columns >= 0
        rows, columns = distinct_pairs(rows[is_known], columns[is_known], self.n_terms)
        n_known = np.bincount(corpus.rows, (of_words >= 0).take(corpus.tokens), n_rows)
        terms = self._scaled(rows.searchsorted(np.arange(n_rows + 1)), columns)
        return Entries(terms, gauges_of(corpus.lengths, n_known))

    def _scaled(self, starts: Ints, columns: Ints) -> Sparse:
        terms = Sparse(starts, columns, self._idf.take(columns))
        sizes = np.sqrt(terms.row_sums(np.square(terms.values)))
        return Sparse(starts, columns, terms.values / sizes.repeat(terms.lengths))

    def _find(self, terms: "pl.Series") -> Ints:
        """-1 for those that are unknown. A join, or a cast to an Enum, would index all words again at each call."""
        words, hashes, order = self._by_hash
        columns = order.take(hashes.searchsorted(terms.hash().to_numpy()), mode="clip")
        return np.where((words.gather(columns) == terms).to_numpy(), columns, -1)

    @cached_property
    def _by_hash(self) -> tuple["pl.Series", Hashes, Ints]:
        """The words, their hashes in rising order, and the column of each hash."""
        import polars as pl

        hashes = (words := pl.Series(self.words)).hash().to_numpy()
        return words, np.sort(hashes), hashes.argsort()

    @cached_property
    def _columns(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def _idf(self) -> Floats:
        return np.log((1 + self.n_texts) / (1 + np.array(self.counts, np.float64))) + 1

    def as_if_new(self, entries: Entries) -> Floats:
        """Without its own text, a word of the lowest count would not have been kept."""
        is_rare = [
            count == self.counts[-1] and " " not in word
            for word, count in zip(self.words, self.counts, strict=True)
        ]
        terms, (lengths, unknown) = entries.terms, entries.gauges.T
        lost = terms.row_sums(np.array(is_rare, np.float64).take(terms.columns))
        return gauges_of(lengths, lengths - np.rint(unknown * lengths) - lost)

    def about_unknown(self, count: int, examples: Sequence[object]) -> Notice:
        message = (
            f"{quoted(self.name)} has no word that training had, in {count:,} of the rows. They are scored as an "
            "empty text is. Check that they are in the training texts' language."
        )
        return {"code": "unknown_words", "message": message}

    def describe(self) -> dict[str, Any]:
        return {"n_terms": self.n_terms}


def _runs(texts: "pl.Series") -> list["pl.Series"]:
    if len(texts) > 1 and texts.str.len_bytes().sum() > _RUN_BYTES:
        return _runs(texts[: len(texts) // 2]) + _runs(texts[len(texts) // 2 :])
    return [texts]
