"""Telling a key from ordinary text, by its name and its shape."""

import re
from enum import Enum, auto
from functools import lru_cache

SHORTEST = 8  # a shorter value would also match ordinary words
_LONGEST_WORD = 15

_SECRET_WORD = (
    r"\w*(secret|password|passwd|passphrase|token|credential)s?|(api|access|secret|private|auth|app|license)keys?"
    r"|pass|pwd|pat|auth|authorization|bearer|cookie|jwt|signature|sig|keys?"
)
# As in API_KEY. Any other `key` may be a field's name.
_BEFORE_SECRET_KEY = r"api|access|private|secret|auth|account|admin|app|encryption|license|master|signing|subscription"
# As in PARTITION_KEY, eos_token and --no-auth.
_BEFORE_DATA = (
    r"partition|sort|primary|foreign|cache|idempotency|public|publishable|object|s3|row|routing|hash|range|shard|group"
    r"|lookup|project|issue|page|next|max|min|per|eos|bos|stop|pad|sep|start|end|no|use|skip|disable|enable|require"
)
# As in OPENAI_API_KEY_PROD.
_STAGE = r"\d+|v\d+|prod|production|live|staging|stage|dev|test|qa|ci|local|old|new|backup|value|b64|base64"
# As in KEY_VAULT_NAME: the value describes a key, and is none.
_ABOUT_A_KEY = r"id|ids|arn|name|path|file|dir|sock|url|uri|host|endpoint|env|header|type|model|version|user|username"

_ISSUED_KEY = r"([sr]k[-_]|gh[pousr]_|github_pat_|glpat-|AKIA|AIza|xox[abprs]-|hf_|gsk_|xai-|eyJ)[\w.=-]{12,}"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY"
_UUID = r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}"
# Dates and versions; files; and what people write where no key is needed.
_ORDINARY = (
    r"(?i)\d{4}[-/.]\d\d[-/.]\d\d([T ][\d:.+Z-]+)?|\d\d[-/.]\d\d[-/.]\d{4}|(19|20)\d\d[01]\d[0-3]\d|\d+(\.\d+)+"
    r"|[\w./\\:~ -]+\.(pem|key|json|txt|ya?ml|env|py|[cm]?[jt]s|sh|csv|pdf|md)|(~|\.\.?|/(run|etc|home|var|tmp))/\S+"
    r"|(sk-)?(not?[-_ ](key|needed|required|used|set)|your[-_ ]|change[-_ ]?(me|this))[a-z_ -]*|lm-studio"
    r"|0?12345678(90?)?|x+|\*+|.*\[redacted key\].*"
)


class Naming(Enum):
    """What a name says about its value."""

    SECRET = auto()  # OPENAI_API_KEY, password
    MAYBE = auto()  # STRIPE_KEY, SECRET_KEY_BASE
    DATA = auto()  # PARTITION_KEY, though a database's PRIMARY_KEY can be a password
    PLAIN = auto()


@lru_cache(1024)
def naming(name: str) -> Naming:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name.replace("S3", "object"))]
    places = [place for place, word in enumerate(words) if re.fullmatch(_SECRET_WORD, word)]
    if not places or name == "PWD" or re.fullmatch(_ABOUT_A_KEY, words[-1]):
        return Naming.PLAIN
    place = places[-1]
    before = words[place - 1] if place else ""
    word = words[place]
    after = words[place + 1 :]
    is_bare_key = word in ("key", "keys") and not re.fullmatch(_BEFORE_SECRET_KEY, before)
    if word == "tokens" or (word in ("key", "keys", "token", "auth") and re.fullmatch(_BEFORE_DATA, before)):
        return Naming.DATA
    if is_bare_key or word == "signature" or not all(re.fullmatch(_STAGE, each) for each in after):
        return Naming.MAYBE
    return Naming.SECRET


def is_secret(value: str, named: Naming) -> bool:
    """Whether to remove it from all text. The less that its name says, the more its shape must."""
    if (re.fullmatch(_ISSUED_KEY, value) and looks_random(value)) or re.match(_PRIVATE_KEY, value):
        return True
    if named is Naming.PLAIN or is_ordinary(value):
        return False
    if named is Naming.DATA:
        return any(_switches_case_often(run) for run in re.findall(r"[A-Za-z\d+/]{40,}", value))
    if named is Naming.MAYBE:
        return looks_random(value) or _is_no_phrase(value)
    return True


def is_ordinary(value: str) -> bool:
    """Whether answers may rightly hold it, whatever it is called: a word, a date, a file's name or a stand-in."""
    if len(value) < SHORTEST:
        return True
    if len(value) <= _LONGEST_WORD and re.fullmatch(r"[^\W\d]+( [^\W\d]+)*", value):
        return not _switches_case_often(value)
    return bool(re.fullmatch(_ORDINARY, value))


def is_uuid(value: str) -> bool:
    return bool(re.fullmatch(_UUID, value))


def looks_random(value: str) -> bool:
    """Whether it has a stretch of letters and digits that no one would write as a name."""
    if " " in value:
        return False
    return is_uuid(value) or any(_is_random_run(run) for run in re.findall(r"[A-Za-z\d]{12,}", value))


def _is_random_run(run: str) -> bool:
    digits = sum(map(str.isdigit, run))
    numbers = len(re.findall(r"\d+", run))
    is_mixed = len(run) > _LONGEST_WORD and 5 <= digits < len(run)  # more digits than a year has
    return is_mixed or numbers >= 3 or _switches_case_often(run)


def _switches_case_often(run: str) -> bool:
    """Words in camelCase average over four letters, and the stretches of random text fewer."""
    stretches = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", run)
    return len(stretches) >= 5 and len(run) < 3 * len(stretches) and not (run.islower() or run.isupper())


def _is_no_phrase(value: str) -> bool:
    """`abc123-def456` is none, and `orders-2024-eu` and `customer_id_v2` are."""
    if " " in value:
        return False
    pieces = re.findall(r"[A-Za-z\d]{6,}", value)
    mixed = [piece for piece in pieces if re.search(r"\d", piece) and not piece.isdigit()]
    is_too_long_for_a_word = re.search(r"[a-z\d]{20}|[A-Z\d]{20}", value)
    calls_itself_a_key = re.search(r"(?i)^sk[-_]|(key|secret|token)[-_]?\w*\d{3}", value)
    return bool(len(mixed) >= 2 or is_too_long_for_a_word or calls_itself_a_key)
