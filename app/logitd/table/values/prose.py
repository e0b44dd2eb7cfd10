"""Whether one cell reads as a sentence, in any script, and not as a name or an address."""

import re

# For polars, to count words roughly: a letter before a space, or a character of a script that may have no spaces.
WORD_END = r"\p{L} |[\u0800-\uffff]"

_JUDGED_CHARACTERS = 300
# Scripts with no spaces, and the characters that make a word in each.
_UNSPACED = [
    (re.compile("[\u3400-\u9fff\uf900-\ufaff]"), 1.6),  # Han
    (re.compile("[\u3040-\u309f]"), 2.0),  # hiragana
    (re.compile("[\u30a0-\u30ff\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]"), 5.0),  # katakana, Thai and others
]
_LETTER = re.compile(r"[^\W\d_]")
_NO_WORD = re.compile(r"[\d/@_=\\|]")
_NAMES_SOMETHING = re.compile(
    r"""^(?:\{\s*["']|\[\s*["'{\[]|(?:\w+://|www\.|/)\S*$)"""  # JSON, a URL or a path
    r"|\b(?:inc|llc|llp|ltd|plc|corp|gmbh)\.?$|(?:公司|集团|集團|会社)$|^(?:株式|有限|合同)会社|^บริษัท"
    r"|[省市都道府県].{0,12}[市区區县縣町村].{0,16}[\d路街号號]",
    re.IGNORECASE,
)
# Addresses have these. So have some sentences, but not most of a column's.
_HOUSE_OR_POSTCODE = re.compile(
    r"^\d{1,5}[A-Za-z]?,? \w|(?<!\S)\d{5,6}(?:-\d{4})?(?![^\s,])|\b\d{1,4}[a-z]?, "
)
_WORDS_IN_AN_ADDRESS = 12


def sentence_words(cell: str) -> float:
    """About how many words the cell has, or 0 if it is no sentence."""
    text = cell[:_JUDGED_CHARACTERS].replace("፡", " ").strip()  # Ethiopic has a mark between words.
    if text.isascii() and " " not in text:
        return 0
    tokens = [token for token in text.split() if any(map(str.isalnum, token))]
    words = [token for token in tokens if _LETTER.search(token) and not _NO_WORD.search(token)]
    n_words = float(len(words))
    unspaced = 0 if text.isascii() else sum(len(script.findall(text)) / size for script, size in _UNSPACED)
    if unspaced > n_words:
        n_words, is_sentence = unspaced, unspaced >= (5 if _is_in_two_parts(text) else 3)
    else:
        is_sentence = 2 * len(words) >= len(tokens) and len(words) >= _fewest_words(text, words)
    if not is_sentence or _NAMES_SOMETHING.search(text):
        return 0
    return n_words


def may_be_address(cell: str) -> bool:
    tokens = cell[:_JUDGED_CHARACTERS].split()
    return len(tokens) <= _WORDS_IN_AN_ADDRESS and _HOUSE_OR_POSTCODE.search(" ".join(tokens)) is not None


def _is_in_two_parts(text: str) -> bool:
    """Two parts with a space or a dot between them are how these scripts write a person's name."""
    return len(re.split(r"[\s·・]", text)) == 2 and not re.search("[\u3040-\u309f，。！？,!?]", text)


def _fewest_words(text: str, words: list[str]) -> int:
    """Names have capitals and sentences have few. Where case tells nothing, it takes more words."""
    if text.endswith(("?", "!", "؟")):
        return 2
    n_small = sum(map(str.islower, words))
    if n_small > 1 and 2 * n_small >= len(words):
        return 3
    if text.isupper():
        return 5
    return 4 if 2 * sum(word.lower() == word.upper() for word in words) > len(words) else 7
