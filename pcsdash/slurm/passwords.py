"""Settings that hold a password. PCS takes none of them, and pcsdash must never store or show one."""

import re
from typing import Any

from pcsdash.slurm.objections import Objection, refusal

HIDDEN = "(hidden)"

_SLURM_NAMES = "AccountingStoragePass|StoragePass|JobCompPass|ProfileInfluxDBPass"
_NAME = re.compile(r"\W*+([a-z0-9_]*(?:pass|password|passwd|secret|token))\b", re.IGNORECASE)
# Narrower than _NAME, because a value may hold a name of the site's own, as in License/compass=2.
_ASSIGNMENT = re.compile(
    rf"({_SLURM_NAMES}|password|passwd|(?<![\w/])(?:secret|token))[ \t]*+=.*", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*+:)[^\s/@]++@")


def password_in(name: str, value: str = "") -> str | None:
    """What to call the password that this setting holds. The result never contains any of it."""
    if match := _NAME.match(name) or _ASSIGNMENT.search(f"{name}={value}"):
        return match[1]
    return "A URL" if _URL_PASSWORD.search(f"{name}={value}") else None


def objection(name: str, value: str) -> Objection | None:
    if not (holder := password_in(name, value)):
        return None
    return refusal(
        "secret_setting", f"{holder} holds a password, which pcsdash never stores or sends. Remove it."
    )


def without_password(name: str, value: str) -> tuple[str, str]:
    """A setting that is safe to show, and that is still refused."""
    if match := _NAME.match(name):
        return match[1], HIDDEN
    return hidden(name), hidden(value)


def masked(document: Any, mask: object = HIDDEN, *, is_gres: bool = False) -> Any:
    """A document of AWS's, CloudFormation's or Terraform's, with the mask for each setting's password."""
    if isinstance(document, list):
        return [masked(item, mask, is_gres=is_gres) for item in document]
    if not isinstance(document, dict):
        return document
    plain = {key: key.replace("_", "").lower() for key in document}
    texts = {plain[key]: text for key, text in document.items() if isinstance(text, str)}
    if "parametername" in texts and password_in(texts["parametername"], texts.get("parametervalue", "")):
        return {"parameterName": without_password(texts["parametername"], "")[0], "parameterValue": mask}
    return dict(
        (without_password(key, "")[0], mask)
        if is_gres and password_in(key, texts.get(plain[key], ""))
        else (key, masked(item, mask, is_gres=plain[key] == "grescustomsettings"))
        for key, item in document.items()
    )


def hidden(text: str) -> str:
    """Name=Value lines without their passwords. One may hold spaces, so the rest of its line goes too."""
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}@", _ASSIGNMENT.sub(rf"\1={HIDDEN}", text))


def may_hold_password(text: str) -> bool:
    """Whether text that could not be parsed is unsafe to show again."""
    named = re.search(r"(?:pass|password|passwd|secret|token)\b", text, re.IGNORECASE)
    return bool(named or _URL_PASSWORD.search(text))
