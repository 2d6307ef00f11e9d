"""Tells secrets from other values, and keeps them out of what is saved and shown."""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import PurePath
from types import TracebackType
from typing import Any

import numpy as np

from sparring.platform.config.trees import SEQUENCES, TABLES
from sparring.policies.plain_data import Withheld
from sparring.policies.variables import REFERENCE

SECRET = Withheld("<secret>")
_SHORTEST_REDACTED, _LONGEST_NAME = 4, 200

# These match a name's words in lower case, joined by "_".
_KEY_OWNERS = (
    "api|access|secret|private|auth|licen[cs]e|subscription|account|client|app|application|service|server"
    "|encryption|signing|ssh|session|consumer|admin|functions|shared|master|storage|openai|anthropic|wandb|aws|hf"
)
_PASSWORD = r"pass_?(word|phrase|code)s?|passwd|(^|_)(pwd|pw|pswd|passw)"
_SECRET_NAME = re.compile(
    rf"({_PASSWORD}|authori[sz]ation|credentials?|webhook(_url)?|(^|_)({_KEY_OWNERS})_?keys?|apikeys?"
    r"|(api|access|auth|refresh|bearer|session)_?tokens?|(client|api|app)_?secret|seed_?phrase)(_|$)"
    r"|(token|secrets?|(^|_)(o?auth|creds|pass|cookies?|jwt|bearer|psk|t?otp|(gh|github|gitlab)_pat))"
    r"(_(value|string|str|header|b64))?$"
)
_DESCRIPTIVE = (
    "file|filename|path|dir|folder|name|env|var|length|len|size|count|type|kind|mode|method|scheme|provider"
    "|ttl|timeout|user|username|host|port|region"
)
_HARMLESS_NAME = re.compile(rf"(^|_)({_DESCRIPTIVE})$|^(n|num|max|min|has|use|is)_")
_SYMBOL_NAME = re.compile(
    r"(^|_)(pad|eos|bos|unk|sep|cls|mask|start|end|stop|empty|blank|player|goal)_token$"
)
_KEY_NAME = re.compile(r"key|token|secret|licen[cs]e|session_?id|csrf|(^|_)(pat|sas|access_code)$")
_RANDOM = re.compile(r"(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16,}")
_ISSUED = re.compile(
    r"\b(?:Bearer [\w.~+/=-]{6,}|Basic (?=[A-Za-z]*[\d+/=])[A-Za-z\d+/=]{8,}|AKIA[A-Z\d]{16}"
    r"|(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AIza)[\w-]{16,}|hf_[A-Za-z\d]{30,})"
    r"|\beyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+|(?<=:)[^\s:]{1,200}(?=@tcp\()"
    r"|(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/[\w/-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]+)(?:\s*=\s*|["']:\s*|:\s+|(?i:(?<=-key)|(?<=-token)):)(?=["']?([^\s;&,"'}]{1,2000}))"""
)
_LABEL = re.compile(
    r"(?i)(--|x-|api-)[\w-]+|api_?key|access_token|client_secret|password|authorization|cookie"
)
_OPTION = re.compile(r"""(?<!\S)--([\w-]+)\s+(?=["']?([^\s;"'-][^\s"']*))""")

# People leave "@" and "/" unescaped in passwords, so only a port tells a host from a user.
# Azure's schemes put the container in the user's place, and that is no secret.
_USER = re.compile(r"(?<=://)(?<!abfs://)(?<!abfss://)(?<!wasbs://)(?:[^/\s]*|[^/\s:\[]+:(?!\d*/)[^\s@]*)@")
_PARAMETER = re.compile(r"(?<=[?&#])([\w.-]+)=([^&\s]*)&?")
_SIGNING_PARAMETER = re.compile(r"^key$|(^|_)(sig|signature)$")
_URI = re.compile(r"://\S+")

_redactions: dict[str, str] = {}
"""The secrets of every config that this process has loaded, and what is shown in their place."""


def is_secret(name: str, text: str = "") -> bool:
    """Whether text under this name is a secret. `key` and `secret_word` are only if the text looks random."""
    words = _words(name[-_LONGEST_NAME:])
    if _HARMLESS_NAME.search(words):
        return False
    is_named_so = _SECRET_NAME.search(words) and not _SYMBOL_NAME.search(words)
    return bool(is_named_so or (_KEY_NAME.search(words) and _RANDOM.search(text)))


def without_credentials(text: str) -> str:
    """`text`, with no user, password or secret query parameter in any URI that it holds."""

    def clean(uri: re.Match[str]) -> str:
        cleaned = _PARAMETER.sub(lambda found: "" if _is_secret_parameter(found) else found[0], uri[0])
        return cleaned if cleaned == uri[0] else cleaned.rstrip("?&#")

    return _URI.sub(clean, _USER.sub("", text))


def masked_uri(text: str) -> str:
    """The text itself, or a marker if a URI in it holds credentials."""
    return Withheld(f"<secret in {without_credentials(text)}>") if _noted(_secrets_in_uris(text)) else text


def masked(value: Any, name: str = "") -> Any:
    """An argument with a marker in place of each secret in it, which `redacted` hides from then on."""
    if type(value) in TABLES:
        if any(type(key) is str and masked(key) is not key for key in value):
            return SECRET
        named = {"value": label} if isinstance(label := value.get("name"), str) and is_secret(label) else {}
        return type(value)(
            (key, masked(part, _inner_name(name, named.get(key, key)))) for key, part in value.items()
        )
    if type(value) in (*SEQUENCES, set, frozenset):
        labels = [name, *(_name_after(part, name) for part in value)]
        return type(value)(map(masked, value, labels, strict=False))
    if (text := _text_of(value, name)) is None:
        return value
    if is_secret(name, text) and text and not REFERENCE.search(text):
        _noted([text, *_secrets_in_text(text), text.split(" ")[-1]])
        return SECRET
    if _noted(_secrets_in_text(without_credentials(text))):
        _noted(_secrets_in_uris(text))
        return SECRET
    return marker if (marker := masked_uri(text)) is not text else value


def hide(secret: str, shown: str = SECRET) -> None:
    if len(secret) >= _SHORTEST_REDACTED:
        _redactions.setdefault(secret, shown)
        _redactions.setdefault(repr(secret)[1:-1], shown)


def redacted(message: str) -> str:
    """A message or traceback without the secrets of any config that has been loaded."""
    if _redactions:
        secrets = "|".join(map(re.escape, sorted(_redactions, key=len, reverse=True)))
        message = re.sub(rf"(?<![^\W_])(?:{secrets})(?![^\W_])", lambda found: _redactions[found[0]], message)
    return without_credentials(message)


@contextmanager
def redacting_errors() -> Iterator[None]:
    """For calls of code that quotes its arguments when it fails, as `gymnasium.make` does."""
    try:
        yield
    except Exception as error:
        link: BaseException | None = error
        seen = set()
        while link and id(link) not in seen:
            seen.add(id(link))
            _redact(link)
            link = link.__cause__ or link.__context__
        raise


def show_redacted(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """For `sys.excepthook`."""
    sys.stderr.write(redacted("".join(traceback.format_exception(kind, error, trace))))


def _redact(error: BaseException) -> None:
    """OSError and Ray's errors make their text from attributes."""
    error.args = tuple(hidden if (hidden := redacted(str(a))) != str(a) else a for a in error.args)
    for name in ("strerror", "filename", "traceback_str"):
        if isinstance(text := getattr(error, name, None), str) and (hidden := redacted(text)) != text:
            setattr(error, name, hidden)


@lru_cache(1024)
def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _inner_name(outer: str, key: Any) -> str:
    """All that `credentials` holds is secret, but for the likes of `user` and `region`."""
    return outer if is_secret(outer) and not _HARMLESS_NAME.search(_words(str(key))) else str(key)


def _name_after(part: Any, name: str) -> str:
    """In ["--password", …] and ("X-Api-Key", …), a list's item names the next."""
    names_next = isinstance(part, str) and _LABEL.fullmatch(part)
    return part if names_next and is_secret(part) else name


def _text_of(value: Any, name: str) -> str | None:
    """None for what cannot be a secret: a flag, or a number that may be a game's `token` or `secret`."""
    if isinstance(value, str | PurePath) and not isinstance(value, Withheld):
        return str(value)
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, np.ndarray) and value.dtype.kind in "US":
        return " ".join(map(str, value.flat))
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(value) if abs(int(value)) >= 10**5 or re.search(rf"({_PASSWORD})$", _words(name)) else None
    return None


def _is_secret_parameter(found: re.Match[str]) -> bool:
    return is_secret(found[1], found[2]) or bool(_SIGNING_PARAMETER.search(_words(found[1])))


def _secrets_in_uris(text: str) -> list[str]:
    text = REFERENCE.sub("", text)
    passwords = [user[:-1].split(":", 1)[-1] for user in _USER.findall(text)]
    parameters = (found for uri in _URI.findall(text) for found in _PARAMETER.finditer(uri))
    return [*filter(None, passwords + [found[2] for found in parameters if _is_secret_parameter(found)])]


def _secrets_in_text(text: str) -> list[str]:
    """Those of a known form, and those in a connection string, a command, a header or JSON."""
    text = re.sub(rf"(\b\w+ )?{REFERENCE.pattern}", ";", text)
    assigned = _ASSIGNMENT.findall(text) + _OPTION.findall(text)
    return _ISSUED.findall(text) + [value for name, value in assigned if is_secret(name, value)]


def _noted(secrets: list[str]) -> list[str]:
    for secret in secrets:
        hide(secret)
    return secrets
