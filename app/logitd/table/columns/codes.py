"""Signs that a column's numbers name things rather than measure them. Most are in the column's name."""

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

from logitd.table.values.cells import name_key


class Naming(Enum):
    """What a column's name says."""

    CODE = auto()  # zip_code and icd9, whose numbers may have fractions and are still no quantities
    IDENTIFIER = auto()  # store_id, userid and account_no
    PERHAPS_IDENTIFIER = auto()  # visit_number and index, which identify rows only if they are distinct
    ENDS_LIKE_IDENTIFIER = auto()  # respid, but also many ordinary words, so the numbers must decide
    SEQUENCE = auto()  # year and age, which can rise by one from row to row and still be measurements
    OTHER = auto()


_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# A row is seldom about several of these, so dept_num names one, while item_num may count them.
_PLACE = r"(?:store|shop|branch|site|dept|department|region|district|school|hospital|clinic|route|area|geo)"
_THING = (
    r"(?:user|customer|cust|client|patient|pat|order|row|record|member|account|acct|employee|emp|subject|subj|"
    r"case|loan|passenger|product|item|session|transaction|student|person|sample|vendor|supplier|merchant|"
    r"agent|policy|claim|invoice|ticket|card|serial|flight|room|part|model|batch|phone|job|photo|video|club|"
    rf"web|household|{_PLACE})"
)
# A measure of something that has a code, as in price_per_sku and code_size.
_MEASURE = re.compile(
    r"\w \b(?:per|by|to|at|of|since)\b \w|^(?:median|mean|avg|average|total|sum|has|is|no|num|n|with|valid|lines) "
    r"|^(?:code|id) (?:count|size|length|age|score|ratio|rate|churn|coverage|complexity|lines|quality)$"
)
_PATTERNS = {
    Naming.CODE: re.compile(
        r"(?<!de)(?<!en)code$|\b(?:zip|postal|plz|cep|fips|sku|icd|naics|mcc|isbn|cpt|drg) ?\d{0,2}$"
        r"|^(?:code|cod|codigo|código) \w+$|^(?:(?:primary|main) )?diagnosis ?\d*$|(?:代码|编码|邮编|コード)$"
    ),
    Naming.IDENTIFIER: re.compile(
        rf"\b(?:uu|gu)?id$|identifier$|^id [^\W\d]+$|{_THING}id$|\b{_THING} ?(?:no|nr|nbr|number|key)$"
        rf"|\b{_PLACE} ?num$|(?:\w |{_THING})cde?$|^(?:seqn|ssn|mrn)$|(?:编号|番号|番號)$"
    ),
    Naming.PERHAPS_IDENTIFIER: re.compile(
        rf"\bid\b|\b(?:no|nr|nbr|number|key)$|\b{_THING} ?num$|(?:nummer|序号)$"
        r"|^(?:|index|idx|row|row ?(?:names?|index)|unnamed [01]|index level \d)$"
    ),
    # The exceptions are English, chemical, Dutch and Nordic words, such as amountpaid, uricacid and ventetid.
    Naming.ENDS_LIKE_IDENTIFIER: re.compile(
        r"^(?!.*(?:[aeo]|val|gr|ac|liqu|flu|hum|lip|cov|hybr|b|sol|rap|rig|am|cer|chlor|ox|ulf|av|(?<![nc])t)id$)"
        r".*id$"
    ),
}
_SEQUENCE = re.compile(r"\b(?:years?|age|days?|weeks?|months?|hours?|time|dose|temp|temperature)\b")
_DIAGNOSIS = re.compile(r"[0-9]{3}(?:\.[0-9]{1,2})?")  # as ICD-9 writes it
_MOST_DIAGNOSES = 12


def words_of(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name_key(_CAMEL_HUMP.sub(" ", name))).strip()


@lru_cache(maxsize=2**15)
def naming(name: str) -> Naming:
    words = words_of(name)
    if not _MEASURE.search(words):
        for meaning, pattern in _PATTERNS.items():
            if pattern.search(words):
                return meaning
    return Naming.SEQUENCE if _SEQUENCE.search(words) else Naming.OTHER


def suggests_identifier(name: str) -> bool:
    return naming(name) not in (Naming.SEQUENCE, Naming.OTHER)


def may_be_dotted_codes(name: str, cells: Collection[str]) -> bool:
    """Whether numbers such as 410.1 and 410.10 may be two codes, so that they must not become floats."""
    return naming(name) is Naming.CODE or are_diagnoses(cells)


def are_diagnoses(cells: Collection[str]) -> bool:
    """Whether these are a few numbers of three digits, of which one is written both as 410.1 and as 410.10."""
    if not all(_DIAGNOSIS.fullmatch(cell) for cell in cells if cell):
        return False
    codes = set(cells)
    has_twins = any(re.search(r"\.[1-9]$", code) and f"{code}0" in codes for code in codes)
    return has_twins and len(codes) <= _MOST_DIAGNOSES
