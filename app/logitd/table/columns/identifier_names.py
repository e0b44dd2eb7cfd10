"""What a column's name says about whether its numbers name things rather than measure them."""

import re
from functools import lru_cache

from logitd.table.values.cells import name_key

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_THING = (
    r"(?:user|customer|cust|client|patient|pat|order|row|record|member|account|acct|employee|emp|subject|subj|"
    r"case|loan|passenger|product|item|session|transaction|student|person|sample|store|shop|branch|site|"
    r"dept|department|region|school|hospital|clinic|vendor|supplier|merchant|agent|policy|claim|invoice|"
    r"ticket|card|serial|flight|route|room|part|model|batch|phone|job|photo|video|club|web|area|geo|household)"
)
# Ordinary words that end in "id", as in "amountpaid" and "uricacid".
_WORD_IN_ID = re.compile(
    r"(?:paid|said|laid|valid|grid|acid|liquid|fluid|humid|lipid|covid|oid|hybrid|bid|solid|rapid|rigid|amid|"
    r"cerid|chlorid|oxid|madrid|david|gravid|\b(?:aid|mid|kid|lid|did|arid))$|^(?:has|is|no|num|n|with|valid) "
)
_CODE = re.compile(
    r"(?<!\bof )(?<!de)(?<!en)code$|\b(?:zip|postal|plz|cep|fips|sku|icd|naics|mcc|isbn|cpt|drg) ?\d{0,2}$"
    r"|^(?:code|cod|codigo|código) \w+$|(?:代码|编码|邮编|コード)$"
)
_IDENTIFIER = re.compile(
    rf"(?:id|identifier)$|^id (?!count|age|length|score)[^\W\d]+$|\b{_THING} ?(?:id|no|nr|num|number|key)$"
    r"|^(?:seqn|ssn|mrn)$|(?:编号|番号|番號)$"
)
_PERHAPS_IDENTIFIER = re.compile(
    r"\bid\b|\b(?:no|nr|number|key)$|序号$|^(?:|index|idx|row|row ?(?:names?|index)|unnamed [01]|index level \d)$"
)
_QUANTITY = re.compile(r"\b(?:years?|age|days?|weeks?|months?|hours?|time|dose|temp|temperature)\b")


@lru_cache(maxsize=2**15)
def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name_key(_CAMEL_HUMP.sub(" ", name))).strip()


@lru_cache(maxsize=2**15)
def says_code(name: str) -> bool:
    """Such as zip_code and icd9, whose numbers may have fractions and are still no quantities."""
    return _CODE.search(_words(name)) is not None


def says_identifier(name: str) -> bool:
    """Such as store_id, userid and account_no."""
    words = _words(name)
    if _WORD_IN_ID.search(words) and not re.search(rf"\b{_THING}id$", words):
        return False
    return _IDENTIFIER.search(words) is not None


@lru_cache(maxsize=2**15)
def suggests_identifier(name: str) -> bool:
    """Also such as visit_number and index, which identify rows only if their values are distinct."""
    return says_code(name) or says_identifier(name) or _PERHAPS_IDENTIFIER.search(_words(name)) is not None


def says_quantity(name: str) -> bool:
    """Such as year and age, which can rise by one from row to row and still be measurements."""
    return _QUANTITY.search(_words(name)) is not None
