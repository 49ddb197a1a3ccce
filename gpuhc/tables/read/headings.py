"""What a column's header says about it: whether whole numbers under it name things."""

from __future__ import annotations

import re

SURELY, PERHAPS = "surely", "perhaps"


def _set(words: str) -> set[str]:
    return set(words.split())


# As a header's last word, and for the first of these sets as its first word too.
_ID_WORDS = _set("id ids uuid guid")
_CODE_WORDS = _ID_WORDS | _set(
    "code codigo código zip zipcode postcode postalcode plz fips barcode sku ean upc gtin isbn "
    "issn ssn mrn npi iban imei pmid accession identifier postal pin symbol"
)
_NUMBER_WORDS = _set("number no nr num nbr nummer numero número # key ref")
_PHONE_WORDS = _set("phone telephone tel telefon mobile fax")
# As a whole header, or before "id" or one of the words for a number.
_THINGS = _set(
    "account acct article case client cust customer doc document emp employee entrez gene "
    "household invoice item member obs observation order participant patient person policy probe "
    "probeset prod product record respondent row sample serial site station store student subj "
    "subject ticket transaction user"
)
_BEFORE_A_NUMBER = (
    _THINGS
    | _PHONE_WORDS
    | _CODE_WORDS
    | _set("s sl sr card child family firm hh part room school tax")
)
_WHOLE_HEADERS = _THINGS | _set("name label index idx rownames unnamed0 entrezgene zip5 #")
# Other words that stand above the names of rows.
_KINDS_OF_ROWS = _set(
    "city compound condition country dose drug feature metabolite otu protein region species state "
    "strain taxon team time transcript treatment variable wavelength year"
)
_TIME_WORDS = _set(
    "birth birthday closed created date datetime datum day dob joined modified month opened period "
    "registered signup since time timestamp updated"
)
_DISTANCE_WORDS = _set("distance dist dissimilarity similarity identity ani")
_SIDES = _set("1/2 a/b x/y l/r left/right")
_ENDS = _set(
    "source/target src/dst from/to i/j query/subject query/target query/reference reference/query "
    "qseqid/sseqid"
)
# Words that only end like "Geneid".
_PLAIN_WORD = re.compile(
    r".*(acid|lipid|paid|valid|liquid|fluid|solid|hybrid|covid)"
    r"|aid|arid|bid|david|grid|humid|kid|lid|madrid|medicaid|mid|rapid|rigid|said|squid"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+|#")


def words_of(header: str) -> list[str]:
    """storeID, store_id and "Store Id" all give store, id."""
    return [word.lower() for word in _WORD.findall(header[:100])]


def is_about_time(header: str) -> bool:
    return not _TIME_WORDS.isdisjoint(words_of(header))


def heads_names(text: str) -> bool:
    return text.lower() in _KINDS_OF_ROWS or names_things(text) == SURELY


def is_a_thing(header: str) -> bool:
    return header.lower() in _THINGS


def names_things(header: str) -> str | None:
    """SURELY for `CustomerID` or `Zip`, PERHAPS for `copy_number`, and None for `malic_acid`."""
    words = words_of(header)
    if not words:
        return None
    last, joined = words[-1], "".join(words)
    if last in _CODE_WORDS or words[0] in _ID_WORDS or joined in _WHOLE_HEADERS:
        return SURELY
    for ending in (*_NUMBER_WORDS, "id"):
        stems = joined.removesuffix(ending), "".join(words[-2:]).removesuffix(ending)
        if joined.endswith(ending) and _BEFORE_A_NUMBER.intersection(stems):
            return None if len(words) == 1 and len(joined) < 5 else SURELY
    ends_like_one = last.endswith(("id", "nummer")) and not _PLAIN_WORD.fullmatch(last)
    return PERHAPS if ends_like_one or last in _NUMBER_WORDS | _PHONE_WORDS else None


def names_a_distance(header: str) -> bool:
    return not _DISTANCE_WORDS.isdisjoint(words_of(header))


def names_a_pair(first: str, second: str, value: str) -> bool:
    """Whether these head a pair's ends and its value: source and target, or id_1 and id_2."""
    left, right = words_of(first), words_of(second)
    differing = [f"{a}/{b}" for a, b in zip(left, right, strict=False) if a != b]
    if len(left) != len(right) or len(differing) != 1:
        return False
    shared = {*left} & {*right}
    about_things = bool(shared & (_THINGS | _ID_WORDS | {"name", "node", "genome", "seq"}))
    if differing[0] in _SIDES:
        return about_things or (differing[0] != "x/y" and names_a_distance(value))
    return differing[0] in _ENDS and (about_things or not shared)
