"""What a column's name says of its cells. Only whole words count, so `candidates` is no date."""

import functools
import re

_WORDS = {
    "id": "id uuid guid key",
    "code": "code zip zipcode postcode postalcode plz postleitzahl cep pincode fips sku ean upc "
    "isbn",
    "phone": "phone telephone",
    "postal": "postal",
    "quantity": "age temperature temp dose dosage pressure speed rpm voltage current power load "
    "frequency wavelength angle length width height depth thickness diameter distance size weight "
    "mass volume concentration humidity level rate ratio percent pct price cost amount quantity "
    "qty count score duration years months weeks days hours minutes seconds degrees",
    "tally": "count total sum mean avg average",
    "serial": "no nr # serial ref",
    "counter": "index row seq run trial batch lot sample design experiment test case order invoice "
    "ticket",
    "date": "date datetime datum fecha timestamp dteday",
    "time": "t ts when epoch step tick year day hour minute second seconds time timestamp datetime",
    "year": "year yr jahr",
    "quarter": "quarter qtr q quartal",
    "month": "month mon mo mth monat",
    "week": "week wk w cw kw woche isoweek yearweek",
    "day": "day dd dom tag",
    "end": "end ending ended",
    "note": "note notes comment comments remark remarks description memo",
    "person": "person people customer client employee emp staff worker patient user member "
    "student pupil teacher doctor physician nurse driver passenger rider guest owner username "
    "agent rep salesperson seller buyer author player applicant candidate respondent participant "
    "subject donor tenant borrower subscriber contact assignee account surname firstname lastname "
    "fullname forename email mail phone mobile ssn passport iban address kunde mitarbeiter "
    "cliente manager cust advisor adviser consultant technician supervisor recruiter salesman "
    "representative associate cashier clerk surgeon therapist instructor tutor coach lawyer "
    "attorney inspector reviewer approver recipient sender policyholder cardholder beneficiary "
    "customername clientname employeename patientname",
    "label": "name names id code no nr # key number num first last full given family nombre nom e",
    "past": "birth born dob birthday birthdate",
    "future": "due expiry expires expiration maturity deadline",
}
_MEANINGS = {meaning: frozenset(words.split()) for meaning, words in _WORDS.items()}
_LINKS = frozenset(["of", "by", "per", "to", "in", "since", "until"])
_NUMBER = frozenset(["number", "num"])


def mentions(name: str, meaning: str) -> bool:
    """Whether any word of the name has this meaning."""
    return not _MEANINGS[meaning].isdisjoint(_words(name))


def is_called(name: str, meaning: str) -> bool:
    """Whether the name's head word has this meaning: `order_date` does, `sales to date` not."""
    words = _words(name)
    if len(words) > 1 and words[-1] in _NUMBER | {"prefix"}:
        words = words[:-1]
    link = next((at for at, word in enumerate(words) if at and word in _LINKS), len(words))
    heads = words[link - 1 : link]
    # These also lead a name, as in `date sold` and `id_cliente`. In `key rate`, `key` is no noun.
    if meaning in ("date", "id") and words[:1] != ("key",):
        heads += words[:1]
    return not _MEANINGS[meaning].isdisjoint(heads)


def is_quantity(name: str) -> bool:
    """As `oven temp`, `No. of rooms` and `total SKU` are, and `load number` is not."""
    words = _words(name)
    if len(words) > 1 and words[1] == "of" and words[0] in _MEANINGS["serial"] | _NUMBER:
        return True
    if len(words) > 1 and words[0] in _MEANINGS["tally"]:
        return not is_called(name, "id") and not is_called(name, "serial")
    return is_called(name, "quantity") and words[-1] not in _NUMBER and words[0] != "id"


def names_people(name: str) -> bool:
    """As `Employee ID`, `last name` and `sold by` may, and `customer type` or `brand name` not."""
    words = tuple(word for word in _words(name) if word not in _MEANINGS["label"])
    if not words:
        return not {"name", "names", "nombre", "nom"}.isdisjoint(_words(name))
    return words[-1] in _MEANINGS["person"] or words[-1] == "by"


def is_unnamed(name: str) -> bool:
    """As pandas, or the reader, calls the index that a program wrote beside a table."""
    return name == "column A" or name.lower().startswith("unnamed")


@functools.lru_cache(4096)
def _words(name: str) -> tuple[str, ...]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|#", parted.lower()))
