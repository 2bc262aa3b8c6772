"""Reading environment variables, with errors that name the variable."""

import math
import os
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    """A list, separated by commas or white space."""
    return text(name).replace(",", " ").split()


def flag(name: str) -> bool:
    value = text(name, "no").lower()
    if value not in ("1", "true", "yes", "0", "false", "no"):
        raise ImproperlyConfigured(f"{name} must be true or false, not {value!r}.")
    return value in ("1", "true", "yes")


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).lower()
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be {', '.join(others)} or {default}, not {value!r}.")
    return value


def url(name: str, *schemes: str) -> str:
    """The URL, or "" if it is unset. An error never repeats it, as it may hold a password."""
    if not (value := text(name)):
        return ""
    try:
        parts = urlsplit(value)
        _ = parts.port
    except ValueError:
        message = f"{name} is not a valid URL. Check its port, and percent-encode its password."
        raise ImproperlyConfigured(message) from None
    if parts.scheme not in schemes or "://" not in value:
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{s}://' for s in schemes)}")
    return value


def origin(name: str) -> str:
    """A URL without a path, or "" if it is unset."""
    if not (value := url(name, "http", "https")):
        return ""
    parts = urlsplit(value)
    if not parts.hostname or parts.username or parts.path.strip("/") or parts.query or parts.fragment:
        raise ImproperlyConfigured(f"{name} must be a host with no path, such as https://pcs.example.org.")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def folder(name: str, default: str) -> Path:
    """A folder. If it does not exist, it is created with access for its owner only."""
    path = Path(text(name, default)).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"{name}: cannot make the folder {path}: {error.strerror}.") from error
    return path


def seconds(name: str, default: float) -> float:
    value = text(name, str(default))
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 < number < 10**7:
        raise ImproperlyConfigured(f"{name} must be a positive number of seconds, not {value!r}.")
    return number


def count(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def pairs(name: str) -> dict[str, str]:
    """A list of the form `key=value,key=value`."""
    items = [item.partition("=") for item in text(name).split(",") if item.strip()]
    if not all(equals for _, equals, _ in items):
        raise ImproperlyConfigured(f"{name} must look like key=value,key=value.")
    return {key.strip(): value.strip() for key, _, value in items}


def dates(name: str) -> dict[str, date]:
    try:
        return {key: date.fromisoformat(value) for key, value in pairs(name).items()}
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must look like 25.05=2027-05-31: {error}") from error
