"""Words that affirm and words that deny, as cells and class labels have them."""

import re
from itertools import takewhile

from logitd.table.values.cells import level_key

_PAIRS = (
    "true/false t/f yes/no y/n 1/0 on/off "
    "ja/nein ja/nee ja/nej ja/nei oui/non si/no sí/no sì/no sim/não sim/nao tak/nie ano/ne evet/hayır "
    "kyllä/ei igen/nem da/nu ya/tidak да/нет так/ні ναι/όχι نعم/لا כן/לא 是/否 是/不是 有/无 有/無 はい/いいえ "
    "あり/なし 예/아니오 예/아니요 wahr/falsch vrai/faux verdadero/falso vero/falso verdadeiro/falso waar/onwaar "
    "истина/ложь"
)
_FINDINGS = (
    "positive/negative pos/neg +/- positiv/negativ positif/négatif positivo/negativo 阳性/阴性 陽性/陰性 "
    "positiva/negativa pozitif/negatif положительный/отрицательный present/absent with/without j/n s/n o/n"
)
_NEGATIONS = frozenset(
    "not no non never without none nicht kein keine ohne pas sans sin não sem niet geen не нет без".split()  # noqa: SIM905
)
# The "in" that negates is spelled im, il or ir before those letters, so "inpatient" negates nothing.
_NEGATING_PREFIX = re.compile(r"un|in(?![bmplr])|im|il|ir|dis|non|not|no|не|[不非未无無没]")


def _truths(pairs: str) -> dict[str, bool]:
    split = (pair.split("/") for pair in pairs.split())
    return {word: truth for yes, no in split for word, truth in ((yes, True), (no, False))}


TRUTHS = _truths(_PAIRS)  # by level key
_VERDICTS = TRUTHS | _truths(_FINDINGS)
_OPPOSITES = {tuple(pair.split("/")) for pair in f"{_PAIRS} {_FINDINGS}".split() if pair != "1/0"}
_NUMBERING = re.compile(r"^\W*(?:\d+|[A-Za-z][.)])[\W_]*|[\W_]+\d+\W*$")  # 1 - Yes, a) Yes and Yes (1)


def boolean_levels(labels: list[str]) -> dict[bool, int]:
    """Which level means true and which false, in a column such as t/f or Yes/No/Unknown. Empty for others."""
    keys = [level_key(label) for label in labels]
    found = {TRUTHS[key]: code for code, key in enumerate(keys) if key in TRUTHS}
    others = [key for code, key in enumerate(keys) if key and code not in found.values()]
    # Among other letters or numbers, T and F or 1 and 0 are codes like the rest.
    if any(key in TRUTHS or (len(key) == 1 and key.isalpha()) or key[-1].isdigit() for key in others):
        return {}
    return found if len(found) == 2 or not others else {}


def affirming_label(first: str, second: str) -> int | None:
    """Which of two labels says that the event took place, if their wording tells."""
    bare = [_words(_NUMBERING.sub("", label) or label) for label in (first, second)]
    both = bare if bare[0] != bare[1] else [_words(first), _words(second)]  # as for class 1 and class 0
    for index, (words, others) in enumerate([both, both[::-1]]):
        if (words[0], others[0]) in _OPPOSITES:  # "Yes, always" and "No, never"
            return index
    for index, (words, others) in enumerate([both, both[::-1]]):
        only_here, only_there = [w for w in words if w not in others], [w for w in others if w not in words]
        verdicts = [_VERDICTS.get(word) for word in (*only_here, *only_there)]
        if len(only_here) == 1 and verdicts == [True, False]:  # tested_positive and tested_negative
            return index
        if not only_here and _NEGATIONS.intersection(only_there):  # placed and not placed
            return index
        label, other = "".join(words), "".join(others)
        prefix = other.removesuffix(label)
        if prefix != other and _NEGATING_PREFIX.fullmatch(prefix) and _NEGATING_PREFIX.match(other):  # unpaid
            return index
        # "Did not churn" denies "churned", but "left without notice" does not deny "stayed".
        denied = takewhile(lambda word: word not in _NEGATIONS, reversed(others))
        stems = {word[:4] for word in denied if len(word) > 2} if _NEGATIONS.intersection(others) else set()
        if _NEGATIONS.isdisjoint(words) and any(word[:4] in stems for word in words):
            return index
    return None


def _words(label: str) -> list[str]:
    key = level_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)).replace("n't", " not")
    return re.findall(r"[^\W_]+", key) or [key]
