"""What a word is, in any script. Python splits a request's few texts, and polars a file's many.

Both use one pattern, which lists its characters by code point. So they agree with each other, and a stored model
splits alike under every later version of Unicode.
"""

import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from logitd.core.arrays import Ints, Mask

if TYPE_CHECKING:
    import polars as pl


def _ranges(*spans: tuple[int, int]) -> str:
    return "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in spans)


# Scripts that put no spaces between words. Each character is a word, so pairs of words give pairs of characters.
_UNSPACED = _ranges(
    (0x0E00, 0x0FFF),  # Thai, Lao and Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # half-width kana
    (0x20000, 0x3FFFF),
)
# Signs that say something alone: ! ? % and currencies; the only breaks that unspaced text has; symbols and emoji.
_SIGNS = "!?%$£¥！？％￥，。、…～" + _ranges(
    (0x20A0, 0x20CF), (0x2600, 0x27BF), (0x2B00, 0x2BFF), (0x1F000, 0x1FAFF)
)
_BREAKS = "×÷،؛؟۔।॥։፡።" + _ranges(
    *((0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xA9), (0xAB, 0xB1), (0xB4, 0xB4), (0xB6, 0xB8)),
    *((0xBB, 0xBB), (0xBF, 0xBF), (0x2000, 0x200B), (0x200E, 0x206F), (0x2190, 0x245F), (0x2500, 0x25FF)),
    *((0x3000, 0x3004), (0x3008, 0x303F), (0xFE00, 0xFE6F), (0xFEFF, 0xFF0F), (0xFF1A, 0xFF20)),
    *((0xFF3B, 0xFF40), (0xFF5B, 0xFF65), (0xFFF0, 0xFFFF)),
)
_VOICING = "\u3099\u309a\uff9e\uff9f"  # marks that some systems write apart from their kana
PATTERN = f"[^{_BREAKS}{_SIGNS}{_UNSPACED}]+|[{_UNSPACED}][{_VOICING}]?|[{_SIGNS}]"

_find = re.compile(PATTERN).findall
_find_ascii = re.compile("[a-z0-9]+|[!?%$]").findall
_between_unspaced = re.compile(f" (?<=[{_UNSPACED}] )(?=[{_UNSPACED}])")


def split(text: str) -> list[str]:
    return _find_ascii(text.lower()) if text.isascii() else list(map(_folded, _find(text)))


def _folded(word: str) -> str:
    # A few characters unfold into several words, and a space is what joins a pair.
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).lower().replace(" ", "")


def readable(terms: list[str]) -> list[str]:
    """Words, and pairs of words, as they would be written."""
    lines = "\n".join(terms)
    return terms if lines.isascii() else _between_unspaced.sub("", lines).split("\n")


class Corpus(NamedTuple):
    """Many texts, as the numbers of their words."""

    words: "pl.Series"
    tokens: Ints  # indexes into `words`, text after text
    rows: Ints  # the text of each token
    lengths: Ints

    @classmethod
    def of(cls, texts: "pl.Series") -> "Corpus":
        import polars as pl  # serving does not load it

        found = on_all_cores(texts, pl.first().fill_null("").str.extract_all(PATTERN))
        written, tokens = _factorized(found.explode().drop_nulls())
        # Beyond ASCII, Python's folding is the rule, since polars may know another version of Unicode.
        others = (written.str.len_bytes() > written.str.len_chars()).arg_true()
        folded = written.str.to_lowercase().scatter(others, list(map(_folded, written.gather(others))))
        words, recoding = _factorized(folded)
        lengths = found.list.len().to_numpy().astype(np.intp)
        return cls(words, recoding.take(tokens), np.arange(len(texts)).repeat(lengths), lengths)

    def pairs(self, is_wanted: Mask) -> tuple[Ints, Ints, Ints]:
        """Of neighbours that are both wanted words: the distinct pairs as (pairs, 2), and for each occurrence
        its pair and its text."""
        wanted, size = is_wanted.take(self.tokens), max(len(self.words), 1)
        firsts = np.flatnonzero(wanted[:-1] & wanted[1:] & (self.rows[:-1] == self.rows[1:]))
        keys, which = np.unique(self.tokens[firsts] * size + self.tokens[firsts + 1], return_inverse=True)
        return np.column_stack(np.divmod(keys, size)), which, self.rows[firsts]

    def spelled(self, pairs: Ints) -> "pl.Series":
        return self.words.gather(pairs[:, 0]) + " " + self.words.gather(pairs[:, 1])


def on_all_cores(texts: "pl.Series", expression: "pl.Expr") -> "pl.Series":
    """polars shares out a lazy query among its threads, but runs a method of a series on one."""
    return texts.to_frame().lazy().select(expression).collect().to_series()


def _factorized(texts: "pl.Series") -> tuple["pl.Series", Ints]:
    import polars as pl

    distinct = texts.unique(maintain_order=True)
    return distinct, texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)


def distinct_pairs(rows: Ints, columns: Ints, n_columns: int) -> tuple[Ints, Ints]:
    """Each pair of a row and a column once, in order."""
    keys = np.sort(rows * n_columns + columns)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(n_columns, 1))
