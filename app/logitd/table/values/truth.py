"""Words that affirm and words that deny, as cells and class labels have them."""

import re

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
    "present/absent with/without"
)
_NEGATIONS = frozenset(
    "not no non never without none nicht kein keine ohne pas sans sin não sem niet geen не нет без".split()  # noqa: SIM905
)
_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non", "not", "no", "не", *"不非未无無没")


def _truths(pairs: str) -> dict[str, bool]:
    split = (pair.split("/") for pair in pairs.split())
    return {word: truth for yes, no in split for word, truth in ((yes, True), (no, False))}


TRUTHS = _truths(_PAIRS)  # by level key
_VERDICTS = TRUTHS | _truths(_FINDINGS)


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
    words = [_words(first), _words(second)]
    for index, (own, other) in enumerate([words, words[::-1]]):
        only_own, only_other = [w for w in own if w not in other], [w for w in other if w not in own]
        verdicts = [_VERDICTS.get(word) for word in (*only_own, *only_other)]
        if len(only_own) == 1 and verdicts == [True, False]:  # tested_positive and tested_negative
            return index
        if not only_own and _NEGATIONS.intersection(only_other):  # placed and not placed
            return index
        if "".join(other) in [prefix + "".join(own) for prefix in _NEGATING_PREFIXES]:  # paid and unpaid
            return index
    # With other wording, as in "churned" and "did not churn", a negation still marks the other class.
    negated = [not _NEGATIONS.isdisjoint(own) and len(own) > 1 for own in words]
    return negated.index(False) if negated[0] != negated[1] else None


def _words(label: str) -> list[str]:
    key = level_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)).replace("n't", " not")
    return re.findall(r"[^\W_]+", key) or [key]
