"""Python and polars split every text alike."""

import sys
import unicodedata

import polars as pl
import pytest

from logitd.features.words import Corpus, readable, split


def test_both_agree_on_all_of_unicode():
    # Between them, planes 4 to 13 and the private ones have no character and no edge of a range.
    points = [
        *range(0xD800),
        *range(0xE000, 0x40100),
        *range(0xE0000, 0xE0200),
        *range(0x40100, sys.maxunicode + 1, 97),
    ]
    texts = [
        "".join(f"a{chr(point)}Z " for point in points[start : start + 64])
        for start in range(128, len(points), 64)
    ]
    texts += [f"a{chr(point)}Z" for point in range(128)]
    corpus = Corpus.of(pl.Series(texts))
    assert corpus.words.gather(corpus.tokens).to_list() == [word for text in texts for word in split(text)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't WIN £100!", "don t win £ 100 !"),
        ("ΟΔΟΣ, Straße — naïve", "οδος straße naïve"),
        ("हिन्दी अच्छी है।", "हिन्दी अच्छी है"),
        ("ＡＢＣ很好，ok？👍", "abc 很 好 , ok ? 👍"),
        ("がんばる 좋은 영화", "が ん ば る 좋은 영화"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_words_in_several_scripts(text, words, form):
    assert split(unicodedata.normalize(form, text)) == words.split()


def test_a_pair_is_written_as_its_script_would():
    assert readable(["not good", "好 吃", "很 ok", "très bon"]) == [
        "not good",
        "好吃",
        "很 ok",
        "très bon",
    ]
