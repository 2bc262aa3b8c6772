"""The value types of Slurm settings. Each type can describe itself and check a value."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pcsdash.slurm import parsers
from pcsdash.slurm.objections import Objection, did_you_mean, nearest, refusal, too_old, warning
from pcsdash.slurm.versions import KNOWN_VERSIONS, at_least

# The two values above each of these are Slurm's markers for "not set" and "no limit".
MAX_16_BITS = 2**16 - 3
MAX_32_BITS = 2**32 - 3
MAX_64_BITS = 2**64 - 3
DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"


class ValueType:
    @property
    def hint(self) -> str:
        """What a value looks like, as a phrase that can follow "must be"."""
        raise NotImplementedError

    @property
    def suggestions(self) -> tuple[str, ...]:
        """Words that an editor can offer."""
        return ()

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        raise NotImplementedError

    def wrong(self, name: str, text: str, fix: object = None) -> Objection:
        advice = "" if fix is None else f" Write {name}={fix}."
        return refusal("invalid_value", f"{name}={text} is not valid: it must be {self.hint}.{advice}")


@dataclass(frozen=True)
class Time(ValueType):
    positive: bool = False  # Whether 0 and UNLIMITED are invalid.

    @property
    def hint(self) -> str:
        return "a time: minutes, hours:minutes:seconds, days-hours:minutes:seconds or UNLIMITED"

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        minutes = parsers.minutes(text)
        if minutes is None:
            meant = parsers.spoken_seconds(text)
            fix = nearest(text, ["UNLIMITED"]) if meant is None else parsers.time_text(meant)
            yield self.wrong(name, text, fix)
        elif self.positive and minutes in (0, parsers.UNLIMITED):
            yield refusal(
                "invalid_value", f"{name}={text} is not valid: it must be at least one minute, and finite."
            )
        elif re.fullmatch(r"[0-9]+:[0-9]+", text):
            yield warning(
                "ambiguous_value",
                f"Slurm reads {name}={text} as minutes:seconds. For hours and minutes, write {text}:00.",
            )


@dataclass(frozen=True)
class Number(ValueType):
    unit: str = ""
    low: int = 0
    high: int = MAX_32_BITS
    unlimited: bool = False

    @property
    def hint(self) -> str:
        unit = f" of {self.unit}" if self.unit else ""
        top = "" if self.high == MAX_64_BITS else f" to {self.high}"
        return f"a whole number{unit} from {self.low}{top}" + (", or UNLIMITED" if self.unlimited else "")

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        value = parsers.number(text)
        if value is None:
            yield self.wrong(name, text, self._meant(text))
        elif self._is_marker(value):
            yield warning("ambiguous_value", f"Slurm reads {name}={text} as a marker. Give {self.hint}.")
        elif not self._allows(text, value):
            yield self.wrong(name, text)
        elif value != parsers.UNLIMITED and text != str(value):
            yield warning("ambiguous_value", f"Slurm reads {name}={text} as {value}. Write plain digits.")

    def _is_marker(self, value: float) -> bool:
        if self.high not in (MAX_16_BITS, MAX_32_BITS, MAX_64_BITS):
            return False
        return value in (self.high + 1, self.high + 2) or (value == parsers.UNLIMITED and not self.unlimited)

    def _allows(self, text: str, value: float) -> bool:
        if text[-1] in "kK" and self.high <= MAX_16_BITS:  # Slurm's 16-bit parser does not accept k.
            return False
        return self.low <= value <= self.high or (self.unlimited and value == parsers.UNLIMITED)

    def _meant(self, text: str) -> int | None:
        if re.fullmatch(r"[0-9]{1,3}(?:[, _][0-9]{3}){1,5}", text):
            return int(re.sub(r"\D", "", text))
        if self.unit == "megabytes":
            return parsers.spoken_megabytes(text)
        seconds = parsers.spoken_seconds(text)
        if seconds is None or self.unit not in ("seconds", "minutes"):
            return None
        return seconds if self.unit == "seconds" else -(-seconds // 60)


@dataclass(frozen=True)
class YesNo(ValueType):
    @property
    def hint(self) -> str:
        return "YES or NO"

    @property
    def suggestions(self) -> tuple[str, ...]:
        return ("YES", "NO")

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        if parsers.truth(text) is not None:
            return
        yield self.wrong(name, text, {"on": "YES", "y": "YES", "off": "NO", "n": "NO"}.get(text.lower()))


@dataclass(frozen=True)
class Unchecked(ValueType):
    """The controller starts on any value, and misreads one that is not of this type. So that only warns."""

    inner: ValueType

    @property
    def hint(self) -> str:
        return self.inner.hint

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        return (warning(each.code, each.message) for each in self.inner.check(name, text, version))


@dataclass(frozen=True)
class Exactly(ValueType):
    """The only spelling that PCS accepts, though Slurm itself accepts others."""

    value: str

    @property
    def hint(self) -> str:
        return f"exactly {self.value}"

    @property
    def suggestions(self) -> tuple[str, ...]:
        return (self.value,)

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        if text != self.value:
            yield self.wrong(name, text, self.value)


@dataclass(frozen=True)
class Choice(ValueType):
    """One word of a set, in any letter case. Only a closed set refuses other words."""

    words: str
    closed: bool = False
    synonyms: str = ""  # Words that Slurm also reads, but that we do not offer.
    exact_case: bool = False

    @property
    def hint(self) -> str:
        return "one of " + ", ".join(self.suggestions)

    @property
    def suggestions(self) -> tuple[str, ...]:
        return tuple(self.words.split())

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        folded = str if self.exact_case else str.lower
        if folded(text) in folded(f"{self.words} {self.synonyms}").split():
            return
        if self.closed and _is_known(version):
            yield self.wrong(name, text, nearest(text, self.suggestions))
        else:
            yield _unknown_word(name, text, self.suggestions)


@dataclass(frozen=True)
class Pattern(ValueType):
    pattern: str
    description: str
    examples: tuple[str, ...] = ()

    @property
    def hint(self) -> str:
        return self.description

    @property
    def suggestions(self) -> tuple[str, ...]:
        return self.examples

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        if not re.fullmatch(self.pattern, text, re.ASCII | re.IGNORECASE):
            yield self.wrong(name, text)


class CommaList(ValueType):
    """Each entry is checked separately, so an existing bad entry does not block edits to the others."""

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        entries = [entry.strip() for entry in parsers.items(text) if entry.strip()]
        if not entries or re.search(r"\s,|,\s", text):
            yield refusal("invalid_value", f"{name} must be a comma-separated list with no spaces.")
        for entry in entries:
            yield from self.check_entry(name, entry, version)

    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        raise NotImplementedError

    def name_of(self, entry: str) -> str:
        """What identifies an entry, so that `bf_window=1` and `BF_Window=2` are the same one."""
        return entry.partition("=")[0].strip().lower()


@dataclass(frozen=True)
class Flags(CommaList):
    """Flags and options. A word that ends in "=" takes a value, and one that ends in "=#" a number."""

    words: str
    since: Mapping[str, str] = field(default_factory=dict)
    closed: bool = False  # Whether the controller exits on any other word.
    synonyms: str = ""  # Words that Slurm also reads, but that we do not offer.
    advice: Mapping[str, str] = field(default_factory=dict)  # on words that people often write, in lower case

    @property
    def hint(self) -> str:
        return "a comma-separated list of " + ("options" if "=" in self.words else "flags")

    @property
    def suggestions(self) -> tuple[str, ...]:
        return tuple(word.rstrip("#") for word in self.words.split())

    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        key, _, value = entry.partition("=")
        known = {word.partition("=")[0].lower(): word for word in f"{self.words} {self.synonyms}".split()}
        word = known.get(key.lower())
        if word is None:
            words = tuple(word.rstrip("=") for word in self.suggestions)
            refused = self.closed and _is_known(version)
            yield _unknown_word(name, key, words, refused, self.advice.get(key.lower(), ""))
            return
        spelling = word.partition("=")[0]
        if (minimum := self.since.get(spelling)) and not at_least(version, minimum):
            yield too_old(f"{spelling} in {name}", minimum)
        if word.endswith("=#") and not re.fullmatch(r"-?[0-9]+", value):
            yield warning(
                "invalid_value", f"{entry} in {name} needs a whole number: write {spelling}=NUMBER."
            )
        elif word.endswith("=") and not value:
            yield Objection(
                "invalid_value", f"{entry} in {name} needs a value: write {spelling}=VALUE.", self.closed
            )


@dataclass(frozen=True)
class ListOf(CommaList):
    pattern: str
    description: str

    @property
    def hint(self) -> str:
        return f"a comma-separated list of {self.description}"

    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        if not re.fullmatch(self.pattern, entry, re.ASCII | re.IGNORECASE):
            yield refusal("invalid_value", f"{entry} is not valid in {name}, which must be {self.hint}.")


@dataclass(frozen=True)
class Labels(ListOf):
    """Names that the site chooses, such as licenses, perhaps with a count. Slurm minds their letter case."""

    def name_of(self, entry: str) -> str:
        return re.sub(r":[0-9]+[kKmMgGtTpP]?$", "", entry.strip())


@dataclass(frozen=True)
class Licenses(Labels):
    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        # Slurm would make one license with that whole name, and refuse every job that asks for the plain one.
        if slip := re.fullmatch(r"([^=]+)=([0-9]+)", entry):
            yield refusal("invalid_value", f"{entry} is not valid in {name}. Write {slip[1]}:{slip[2]}.")
        elif ";" in entry or entry.startswith(":"):
            yield warning("ambiguous_value", f"{entry} in {name} should be {self.hint}.")
        else:
            yield from super().check_entry(name, entry, version)


@dataclass(frozen=True)
class Ranges(CommaList):
    description: str

    @property
    def hint(self) -> str:
        return f"a comma-separated list of {self.description} or ranges, such as 0,4-7"

    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", entry)
        if not match or int(match[1]) > int(match[2] or match[1]):
            yield refusal("invalid_value", f"{entry} is not valid in {name}, which must be {self.hint}.")


@dataclass(frozen=True)
class PortRange(ValueType):
    @property
    def hint(self) -> str:
        return "a range of ports up to 65535, lowest first, such as 60001-63000"

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        match = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", text)
        if not match or not 0 < int(match[1]) < int(match[2]) <= 65535:
            yield self.wrong(name, text)


@dataclass(frozen=True)
class Percent(ValueType):
    high: float = parsers.UNLIMITED

    @property
    def hint(self) -> str:
        top = "" if self.high == parsers.UNLIMITED else f" up to {self.high}"
        return f"a percentage{top}, without the % sign"

    def check(self, name: str, text: str, version: str | None) -> Iterator[Objection]:
        if not re.fullmatch(DECIMAL, text) or float(text) > self.high:
            yield self.wrong(name, text)


def _is_known(version: str | None) -> bool:
    """A later version may have words that the catalogue lacks."""
    return at_least(KNOWN_VERSIONS[-1], version or KNOWN_VERSIONS[-1])


def _unknown_word(
    name: str, word: str, known: tuple[str, ...], refused: bool = False, advice: str = ""
) -> Objection:
    advice = f" {advice}" if advice else did_you_mean(word, known)
    if refused:
        advice = advice or f" It takes {', '.join(known)}."
        return refusal(
            "invalid_value", f"{word} is not a value of {name}: the controller would not start.{advice}"
        )
    message = f"{word} is not a known value of {name}.{advice or ' AWS or Slurm may refuse it.'}"
    return warning("unknown_value", message)


TIME = Time()
YES_NO = YesNo()
COUNT = Number()
MEGABYTES = Number("megabytes", high=MAX_64_BITS)
SECONDS = Number("seconds", high=MAX_16_BITS)
OVER_TIME = Number("minutes", high=MAX_16_BITS, unlimited=True)
PATH = Pattern(r"/.*", "an absolute path, starting with /")
NAME = Pattern(r"[^\s,]+", "one name, without spaces or commas")
NAMES = ListOf(r"\S+", "names")
