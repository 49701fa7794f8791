"""Replaces secrets and e-mail addresses in untrusted text, and cuts it to a length.

Secrets are known by their shape (a provider's prefix, a JWT, a private key) or by the name before
them. Nothing is parsed, so escaped, broken and cut-off JSON is masked like any other text.
A secret with neither a known shape nor a telling name is not found.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

_SECRET = "[secret]"
_EMAIL = "[email]"
_CUT = "…"

# How far past the cut to read, to recognise what straddles it. A whole e-mail address fits.
_LOOKAHEAD = 320
_MOST_PASSES = 5

_Span = tuple[int, int]

# In JSON and in URLs, the separator before a word can itself end in a letter or a digit.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-fA-F]{4}))"

_PROVIDER_KEY = re.compile(
    _WORD_START
    + r"""(
        sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8,}            # Anthropic, OpenAI, OpenRouter
      | sk-(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{20,}                # OpenAI and its imitators
      | A[KS]IA[A-Z0-9]{12,}                                  # AWS
      | (?:AIza|GOCSPX-)[\w-]{16,} | ya29\.[\w.-]{16,}        # Google
      | (?:gh[pousr]|github_pat)_\w{16,}                      # GitHub
      | gl(?:pat|rt|dt|ptt|cbt)-[\w.-]{16,}                   # GitLab
      | (?:xox[a-z]|xapp)-[\w-]{16,}                          # Slack
      | hooks\.slack\.com/services/[\w/]{16,}
      | (?:[sr]k_(?:live|test)|whsec)_\w{16,}                 # Stripe
      | (?:hf_|gsk_|r8_|npm_|xai-|pplx-)[A-Za-z0-9]{20,}      # Hugging Face, Groq, Replicate, ...
      | pypi-AgE[\w-]{16,}
      | SG\.[\w-]{16,64}\.[\w-]+                              # SendGrid
      | eyJ[\w-]{13,}(?:\.[\w-]+){0,4}                        # JWT, whole or cut off
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z0-9 ]{1,40}-----|\Z))", re.DOTALL
)
# Without a header's name before it, the value must look unlike a word: "Bearer token is missing".
_AUTHORIZATION = re.compile(
    _WORD_START
    + r"""(?:
        (?i:bearer)(?:\ {1,8}|%20)((?=[\w.~+/-]{0,19}\d|[\w.~+/-]{20})[\w.~+/-]{6,}=*)
      | Basic\ {1,8}((?![A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*\b(?!=))[A-Za-z0-9+/]{8,}=*)
    )""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(
    r"""
    :(?:\\{0,7}/){2} [^\s:/"\[]{0,256}+ :
    (?: ([^\s/"]+)@
      | (?!\d{1,5}\b) (?: ((?:(?!:\\{0,7}/)[^\s"@])++)@       # with a slash in it, and no port
                        | ([^\s/"@…]++)…?\Z ) )               # cut off before its @
    """,
    re.VERBOSE,
)
_CURL_PASSWORD = re.compile(r"""(?<!\S)(?:-u|--user)[ =]\\?["']?[^\s:]{1,256}+:(?!\d+\b)([^\s"'…]+)""")
_ADDRESS = re.compile(
    r"""
    (?<![\w.+-]) (?!git@)
    ( [\w.+-]++ (?:@|%40)
      (?!v?\d+\.\d|\dx\.)                                     # pkg@1.2.3.tgz, logo@2x.png
      (?:[\w-]{1,63}+\.){1,8} [^\W\d_]{2,24} )
    """,
    re.VERBOSE,
)

# Only a name's ending counts: `access_token` holds a secret, `tokens` and `token_count` do not.
_NAME = re.compile(
    r"""
    (?P<name> pass(?:word|wd|phrase)s?(?:[_-]?(?:hash|confirmation|\d))? | (?<![a-z])pass(?=\\*["']|=)
            | pwd | secrets? | token | credentials? | authorization | cookie | (?<=[?&-])sig(?:nature)?(?==)
            | (?:api|access|secret|private|signing|encryption|account|auth|master|license|subscription)
              [_-]?keys?
            | (?<=[?&])key(?==) )
    (?: (?P<quote>\\{0,15}["'])? \]? [ \t]{0,8} (?P<sign>=>|:=|=(?!=)|:(?!:)|%3D)
        (?(quote)\s{0,64}|[ \t]{0,64})
      | [ \t]{1,8}(?![-\s]) )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_FLAG_BEFORE = re.compile(r"(?<![\w-])--?(?:\w[\w-]*)?\Z")
_WORD_BEFORE = re.compile(r"[A-Za-z] \Z")
_LONGEST_NAME = 48
_OPENING_QUOTE = re.compile(r"""[bru]?(\\{0,15})(["'])""")
_QUOTE = re.compile(r"""(?<!\\)(\\*+)(["'])""")
_BRACKET_OR_QUOTE = re.compile(r"""[\[\]{}]|(?<!\\)(\\*+)(["'])""")
_SCHEME = re.compile(r"(?:bearer|basic|token|digest|negotiate|apikey) +", re.IGNORECASE)
_REST_OF_HEADER = re.compile(r"""[^\r\n"'\\…]*""")
# Passwords hold punctuation, so it ends a value only where something else plainly follows.
_BARE_VALUE = re.compile(
    r"""(?:(?! [&;,][\w.-]{1,40}= | ,\\{0,15}["'] | \\{1,8}[nr]
             | (?:\\{0,15}["']|[,;)}\]]) [,;)}\]"'\\]{0,16} (?:\s|…?\Z)
             | \\{0,15}["'][,}\]] | …\Z
           )\S)*+""",
    re.VERBOSE,
)
_NO_SECRET = re.compile(r"\W*|null|none|nil|true|false|undefined|required|missing", re.IGNORECASE)
_PROSE_AFTER_FLAG = frozenset({"is", "must", "requires", "flag", "option", "argument", "or", "and", "to"})
_LIKE_A_CREDENTIAL = re.compile(r"(?=.*\d).{6}|.{16}")


def mask(text: str, limit: int) -> str:
    """Return `text` without its secrets, in at most `limit` characters, ending in "…" if it was cut.

    Masking the result again changes nothing. The time taken is linear in `limit`, whatever the text.
    """
    if limit <= 0:
        return ""
    # A cut or a placeholder can make its neighbours look like a secret, so repeat until nothing does.
    for _ in range(_MOST_PASSES):
        masked = _mask_once(text, limit)
        if masked == text:
            return text
        text = masked
    return _CUT


def _mask_once(text: str, limit: int) -> str:
    window = text[: limit + _LOOKAHEAD]
    found = _find(window)
    if not found and len(text) <= limit:
        return text

    # A secret may start in the lookahead and be too short there to recognise: show none of that part.
    is_whole = len(window) == len(text)
    shown = len(text) if is_whole else limit
    pieces: list[str] = []
    position = 0
    for (start, end), placeholder in sorted(found, key=lambda each: (each[0][0], each[1] == _EMAIL)):
        if start >= shown:
            break
        if start >= position:
            pieces += window[position:start], placeholder
            position = end
        elif placeholder == _SECRET:  # In a URL, password@host is no address: the host stays.
            position = max(position, end)
    pieces.append(window[position:shown])
    masked = "".join(pieces)
    return masked if is_whole and len(masked) <= limit else _cut(masked, limit)


def _cut(text: str, limit: int) -> str:
    end = limit - len(_CUT)
    for placeholder in (_SECRET, _EMAIL):
        # Half a placeholder after `password=` would be taken for a password.
        start = text.find(placeholder, max(0, end - len(placeholder) + 1), end + len(placeholder) - 1)
        if start >= 0:
            end = start
    return text[:end] + _CUT


def _find(text: str) -> list[tuple[_Span, str]]:
    """Run only the searches whose hint is in the text. Most errors hold none, and meet no regex."""
    encoded = text.encode("ascii", "replace")
    found: list[tuple[_Span, str]] = []
    if _SHORTEST_KEY in encoded.translate(_KEY_CHARACTERS):
        for hint in _KEY_HINTS:
            if hint in text:
                found += [(span, _SECRET) for span in _captured(_PROVIDER_KEY, text)]
                break
    lowered = text.lower()
    for hints, search, placeholder in _SEARCHES:
        for hint in hints:
            if hint in lowered:
                found += [(span, placeholder) for span in search(text)]
                break
    return found


def _captured(pattern: re.Pattern[str], text: str) -> Iterator[_Span]:
    return (match.span(match.lastindex or 0) for match in pattern.finditer(text))


def _named_values(text: str) -> Iterator[_Span]:
    position = 0
    while named := _NAME.search(text, position):
        position = named.end()
        if not _introduces_a_secret(named):
            continue
        name = named["name"].lower()
        start = position
        if opening := _OPENING_QUOTE.match(text, start):
            start = opening.end()
            position = end = _closing_quote(text, opening)[0]
        if name == "authorization" and (scheme := _SCHEME.match(text, start)):
            start = scheme.end()
        if not opening:
            end = _end_of(_REST_OF_HEADER, text, start) if name == "cookie" else _unquoted_end(text, start)
            # The value's last word may be the next name: `password: token: abc`.
            position = max(position, end - _LONGEST_NAME)
        if _is_secret(named, text[start:end]):
            yield start, end


def _introduces_a_secret(named: re.Match[str]) -> bool:
    text, start = named.string, named.start()
    if not named["sign"]:
        return bool(_FLAG_BEFORE.search(text, max(0, start - _LONGEST_NAME), start))
    if named["name"] in ("PWD", "pwd") and text.startswith("/", named.end()):
        return False  # The working directory.
    is_path = text[start - 1 : start] == "/" and named[0].endswith(": ")  # /etc/passwd: permission denied
    return not is_path


def _is_secret(named: re.Match[str], value: str) -> bool:
    if _NO_SECRET.fullmatch(value) and len(value) < 10:
        return False
    if not named["sign"]:
        return value not in _PROSE_AFTER_FLAG
    start = named.start()
    if named[0].lower().startswith("token:") and _WORD_BEFORE.search(named.string, max(0, start - 2), start):
        return bool(_LIKE_A_CREDENTIAL.match(value))  # Parsers have tokens too: "Unexpected token: else".
    return True


def _closing_quote(text: str, opening: re.Match[str]) -> _Span:
    """Find the quote escaped as deeply as the opening one; a string that was cut off runs to the end."""
    depth = len(opening[1])
    for quote in _QUOTE.finditer(text, opening.end()):
        # At this depth, each backslash of the value itself is written 2 × (depth + 1) times.
        if quote[2] == opening[2] and len(quote[1]) % (2 * depth + 2) == depth:
            return quote.end() - depth - 1, quote.end()
    return len(text.removesuffix(_CUT)), len(text)


def _unquoted_end(text: str, position: int) -> int:
    """Find the end of a bare value, or of a list or object with all that it holds."""
    if text.startswith(("[", "{"), position):
        depth = 0
        while mark := _BRACKET_OR_QUOTE.search(text, position):
            if mark[2]:
                position = _closing_quote(text, mark)[1]
                continue
            position = mark.end()
            depth += 1 if mark[0] in "[{" else -1
            if depth == 0:
                break
        else:
            return len(text.removesuffix(_CUT))
    return _end_of(_BARE_VALUE, text, position)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


# Every provider's key is a long unbroken word, which is far cheaper to spot than thirty prefixes.
_KEY_CHARACTERS = bytes(ord("k" if chr(code).isalnum() or chr(code) in "_-." else " ") for code in range(256))
_SHORTEST_KEY = b"k" * 14
# Class names are long words too. Each shape in _PROVIDER_KEY holds one of these.
_KEY_HINTS = (
    *("-", "IA", "AIza", "ya29", "gh", "_pat_", "slack"),
    *("k_", "whsec_", "hf_", "r8_", "npm_", "SG.", "eyJ"),
)

_SEARCHES: tuple[tuple[tuple[str, ...], Callable[[str], Iterator[_Span]], str], ...] = (
    (
        ("pass", "pwd", "secret", "token", "key", "credential", "auth", "cookie", "sig"),
        _named_values,
        _SECRET,
    ),
    (("-----begin",), partial(_captured, _PRIVATE_KEY), _SECRET),
    (("bearer", "basic "), partial(_captured, _AUTHORIZATION), _SECRET),
    (("//", "\\/"), partial(_captured, _URL_PASSWORD), _SECRET),
    (("-u",), partial(_captured, _CURL_PASSWORD), _SECRET),
    (("@", "%40"), partial(_captured, _ADDRESS), _EMAIL),
)
