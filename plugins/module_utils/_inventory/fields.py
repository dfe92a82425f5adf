"""Readers for the shapes that variables take. Each accepts what people type, or says what is wrong and where."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

from .._kube import yaml_text
from .._kube.limits import MAX_LIST_LENGTH
from .problems import Problems
from .shape import ANY_TEXT, Entries, Items, Key, Keys, Numbers, Shape, any_case, defaults_of
from .wording import suggest

# JSON carries neither dates nor keys that are not strings, so they reach a module behind this prefix.
NOT_TEXT = "!not-text "

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_NUMBER = re.compile(r"[+-]?[0-9]{1,20}(\.[0-9]{0,20})?")
_YAML_TEXT = r"[\[{]|-\s|[\w./-]+:\s"
# For shapes: the texts that `as_number` and `as_structure` read.
NUMBER_TEXT = _NUMBER.pattern
STRUCTURE_TEXT = f"(?:{_YAML_TEXT}){ANY_TEXT}"


class Invalid(Exception):
    """The cause of a bad value. The reader adds its path."""


class Field:
    def read(self, value: Any, path: str, problems: Problems) -> Any:
        """Return the clean value, or None when it is empty or wrong."""
        if is_empty(value):
            return None
        try:
            return self.convert(value, path, problems)
        except Invalid as error:
            problems.error(path, str(error))
            return None

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        raise NotImplementedError

    def shape(self) -> Shape:
        """Describe what `convert` accepts, for editors and ansible-doc."""
        raise NotImplementedError(f"{type(self).__name__} must have a method shape() that says what it accepts.")


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not trimmed(value))


def trimmed(text: str) -> str:
    return text.lstrip("\ufeff").strip()


def describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = repr(value.removeprefix(NOT_TEXT) if isinstance(value, str) else value)
    return text if len(text) <= 80 else f"{text[:70]}... ({len(text)} characters)"


def as_text(value: Any) -> str:
    """Return trimmed text. Refuse what YAML read as another type, as the spelling behind 1.1 or False is lost."""
    if isinstance(value, dict | list):
        raise Invalid(f"must be text, not {describe(value)}.")
    if isinstance(value, str) and not value.startswith(NOT_TEXT):
        if re.search("[\\ud800-\\udfff]", value):
            raise Invalid(f"{describe(value)} holds half a character, from a wrong encoding or escape. Type it again.")
        return trimmed(value)
    read_as = str(value).removeprefix(NOT_TEXT)
    if read_as in ("True", "False"):
        raise Invalid(
            f"YAML read this as the boolean {read_as.lower()}, as it does with an unquoted yes, no, on, off, "
            "true or false. Put it in quotes."
        )
    raise Invalid(
        f"YAML read this as the number or date {read_as}, which may not be what was typed "
        "(1.10 becomes 1.1, 010 becomes 8). Put it in quotes."
    )


def as_boolean(value: Any) -> bool | None:
    return _BOOLEANS.get(trimmed(str(value)).lower())


def boolean_shape(*meanings: bool) -> Shape:
    """Return the shape of the values that `as_boolean` reads as one of `meanings`."""
    words = [word for word, meaning in _BOOLEANS.items() if meaning in meanings]
    summary = " or ".join(str(meaning).lower() for meaning in meanings)
    numbers = Numbers(int(min(meanings)), int(max(meanings)), whole=True)
    return Shape(summary, "bool", (any_case(words),), frozenset(meanings), (numbers,))


def as_number(value: Any) -> Fraction:
    text = trimmed(str(value))
    if isinstance(value, bool) or not _NUMBER.fullmatch(text):
        raise Invalid(f"must be a number, not {describe(value)}. {comma_hint(text)}".strip())
    return Fraction(text)


def comma_hint(text: str) -> str:
    """Return a sentence for a number with a comma in it, or nothing."""
    if re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)? *[A-Za-z%]*", text):
        return f"Leave out the comma, as in {text.replace(',', '')}. Decimals take a point."
    is_decimal = re.fullmatch(r"[0-9]{1,20},[0-9]{1,20} *[A-Za-z%]{0,3}", text)
    return f"Decimals take a point, as in {text.replace(',', '.')}." if is_decimal else ""


def is_structure(text: str) -> bool:
    return bool(re.match(_YAML_TEXT, trimmed(text)))


def as_structure(value: Any) -> Any:
    """Parse text that holds a YAML list or mapping, as a survey or `-e name=value` delivers them."""
    if isinstance(value, str) and is_structure(value):
        try:
            return yaml_text.load(trimmed(value))
        except ValueError as error:
            raise Invalid(f"{error}.") from error
    return value


def as_mapping(value: Any) -> dict[str, Any]:
    mapping = as_structure(value)
    if not isinstance(mapping, dict):
        raise Invalid(f"must be a mapping, not {describe(value)}. {colon_hint(value)}".strip())
    for (key, number), (rest, item) in pairwise(mapping.items()):
        # YAML reads {h100: 40,000} as the value 40, and then the key 0 without a value.
        if item is None and _NUMBER.fullmatch(str(number)) and str(rest).removeprefix(NOT_TEXT)[:1].isdecimal():
            raise Invalid(
                f"YAML ends the value of {describe(key)} at the comma after {number}. Write a number without commas, "
                "and its decimals with a point, as in 40000 or 2.50. Put text that has commas in quotes."
            )
    return mapping


def colon_hint(text: Any) -> str:
    """Return a sentence for a key and a value that YAML took for one word, or nothing."""
    match = re.fullmatch(r"([\w./-]+):([^\s/]\S{0,60})", text) if isinstance(text, str) else None
    return f"Put a space after the colon: `{match[1]}: {match[2]}`." if match else ""


def lacks_space(key: Any, value: Any, path: str, problems: Problems) -> bool:
    """Report `{h100:8}`, which YAML reads as a key without a value."""
    if hint := is_empty(value) and colon_hint(key):
        problems.error(path, f"unknown key. {hint}")
    return bool(hint)


def cut_at_comma(mapping: Mapping[str, Any], key: Any) -> str:
    """Return a sentence if a key without a value may be the rest of the text before it, as in {a: b,c}."""
    for (earlier, text), (rest, _) in pairwise(mapping.items()) if mapping[key] is None else ():
        if rest == key and isinstance(text, str) and text:
            whole = describe(f"{text},{str(key).removeprefix(NOT_TEXT)}")
            return f"YAML ends the value of {describe(earlier)} at a comma. If this belongs to it, write {whole}."
    return ""


def is_cut(mapping: Mapping[str, Any], key: Any, path: str, problems: Problems) -> bool:
    """Report such a key where an empty value would be valid. One with a prefix, such as a node's role, is meant so."""
    if hint := "/" not in str(key) and cut_at_comma(mapping, key):
        problems.error(path, f"has no value. {hint} For an empty value, write ''.")
    return bool(hint)


class WithEmptyKeys(dict[str, Any]):
    """A mapping in which some keys were left empty. They set nothing, but must be known ones all the same."""

    empty: Sequence[str] = ()


def typed_keys(mapping: Mapping[str, Any]) -> list[str]:
    return [*mapping, *getattr(mapping, "empty", ())]


def mapping_shape(summary: str, *mappings: Keys | Entries) -> Shape:
    """Return the shape of a field that reads through `as_mapping`."""
    return Shape(summary, "dict", (STRUCTURE_TEXT,), mappings=mappings)


def child(path: str, key: Any) -> str:
    name = str(key).removeprefix(NOT_TEXT)[:100]
    return f"{path}.{name}" if path else name


@dataclass
class Text(Field):
    # Returns the cause when the text is not allowed.
    check: Callable[[str], str | None] = lambda _: None
    # For editors: a pattern that every allowed text matches, and the same in words.
    pattern: str = ANY_TEXT
    summary: str = "text"

    def convert(self, value: Any, path: str, problems: Problems) -> str:
        text = as_text(value)
        if cause := self.check(text):
            raise Invalid(f"{describe(text)} {cause}")
        return text

    def shape(self) -> Shape:
        return Shape(self.summary, "str", (self.pattern,))


class Boolean(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> bool:
        boolean = as_boolean(value)
        if boolean is None:
            raise Invalid(f"must be true or false, not {describe(value)}.")
        return boolean

    def shape(self) -> Shape:
        return boolean_shape(True, False)


@dataclass
class Number(Field):
    minimum: int
    maximum: int
    whole: bool = True

    def convert(self, value: Any, path: str, problems: Problems) -> int | Fraction:
        number = as_number(value)
        if self.whole and number.denominator != 1:
            raise Invalid(f"must be a whole number, not {describe(value)}.")
        if not self.minimum <= number <= self.maximum:
            raise Invalid(f"must be from {self.minimum} to {self.maximum}, not {describe(value)}.")
        return int(number) if self.whole else number

    def shape(self) -> Shape:
        summary = f"a {'whole ' if self.whole else ''}number from {self.minimum} to {self.maximum}"
        numbers = Numbers(self.minimum, self.maximum, self.whole)
        return Shape(summary, "int" if self.whole else "float", (NUMBER_TEXT,), numbers=(numbers,))


@dataclass
class Choice(Field):
    choices: Sequence[str]
    # What true and false stand for, where they mean something.
    booleans: Mapping[bool, str] | None = None

    def convert(self, value: Any, path: str, problems: Problems) -> str:
        text, boolean = trimmed(str(value)), as_boolean(value)
        if self.booleans and boolean in self.booleans:
            return self.booleans[bool(boolean)]
        for choice in self.choices:
            if choice.lower() == text.lower():
                return choice
        raise Invalid(f"{describe(value)} is not one of {', '.join(self.choices)}. {suggest(text, self.choices)}")

    def shape(self) -> Shape:
        words = Shape(f"one of {', '.join(self.choices)}", "str", (any_case(self.choices),), choices=(*self.choices,))
        return replace(words | boolean_shape(*self.booleans), type="str") if self.booleans else words


@dataclass
class ListOf(Field):
    item: Field
    # For items that can hold no comma or space, "a, b" is a list too.
    words: bool = False
    most: int = MAX_LIST_LENGTH

    def convert(self, value: Any, path: str, problems: Problems) -> list[Any]:
        items = as_structure(value)
        if isinstance(items, str) and self.words:
            items = re.split(r"[,\s]+", trimmed(items))
        if not isinstance(items, list):
            items = [items]
        if len(items) > self.most:
            raise Invalid(f"has {len(items):,} entries, and the limit is {self.most:,}.")
        read = (self.item.read(item, f"{path}[{index}]", problems) for index, item in enumerate(items))
        return [item for item in read if item is not None]

    def shape(self) -> Shape:
        """Describe the list. A single item is accepted as a list of one."""
        item = self.item.shape()
        texts = [text for text in item.texts if text != STRUCTURE_TEXT]
        if self.words and texts and ANY_TEXT not in texts:
            texts = [rf"[,\s]*(?:(?:{'|'.join(texts)})(?:[,\s]+|$))*"]
        summary = f"a list, each entry {item.summary}"
        return replace(item, summary=summary, type="list", texts=(*texts, STRUCTURE_TEXT), items=Items(item, self.most))


class Names(ListOf):
    """Names of users or groups. They can hold commas and spaces, so a text is never split."""

    def __init__(self, most_characters: int | None = None) -> None:
        super().__init__(Text())
        self.most_characters = most_characters

    def convert(self, value: Any, path: str, problems: Problems) -> list[Any]:
        names = super().convert(value, path, problems)
        # A distinguished name, such as CN=alice,OU=ml, is one name.
        for name in (name for name in names if re.search("[,;\n]", name) and "=" not in name):
            several = ", ".join(part.strip() for part in re.split("[,;\n]+", name)[:3])[:100]
            if not isinstance(as_structure(value), list):
                raise Invalid(
                    f"{describe(name)} would be one name. Write a list, as in [{several}]. If it is one, put it in "
                    "a list of its own, in quotes."
                )
            problems.warn(f"{path}: {describe(name)} counts as one name. If it is several, give each an entry.")
        if isinstance(lone := as_structure(value), str) and re.fullmatch(r"[^\s=]+( +[^\s=]+)+", trimmed(lone)):
            problems.warn(f"{path}: {describe(lone)} counts as one name. Write a list to say that, or to name several.")
        if self.most_characters and (size := len(json.dumps(names, ensure_ascii=False))) > self.most_characters:
            raise Invalid(f"takes {size:,} characters, and a policy has room for {self.most_characters:,}. List fewer.")
        return names


@dataclass
class MapOf(Field):
    key: Field
    value: Field
    # What a key left empty stands for. By default it is dropped.
    empty: Any = None

    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Any]:
        result, empty, given = {}, [], as_mapping(value)
        for raw_key, raw_value in given.items():
            here = child(path, raw_key)
            if lacks_space(raw_key, raw_value, here, problems):
                continue
            if self.empty is not None and is_cut(given, raw_key, here, problems):
                continue
            key = self.key.read(raw_key, here, problems)
            item = self.empty if is_empty(raw_value) else self.value.read(raw_value, here, problems)
            if key is not None and item is not None:
                result[key] = item
            elif key is not None and is_empty(raw_value):
                empty.append(key)
        if not empty:
            return result
        marked = WithEmptyKeys(result)
        marked.empty = empty
        return marked

    def shape(self) -> Shape:
        value = self.value.shape()
        return mapping_shape(f"a mapping, each value {value.summary}", Entries(self.key.shape(), value))


@dataclass
class Option:
    field: Field
    description: str
    required: bool = False


@dataclass
class Record(Field):
    """A mapping with known keys. Those left empty are not passed to `build`, so its defaults apply."""

    options: Mapping[str, Option]
    build: Callable[..., Any] = dict
    # The key that a lone string stands for.
    shorthand: str | None = None
    # Whether `build` takes the record's path, for errors that only show later.
    with_path: bool = False
    noun: str = "key"

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        given = as_structure(value)
        if self.shorthand and not isinstance(given, dict | list):
            text = self.options[self.shorthand].field.convert(given, path, problems)
            given = {self.shorthand: text}
        given = as_mapping(given)
        values = {}
        for key, item in given.items():
            if lacks_space(key, item, child(path, key), problems):
                continue
            if key not in self.options:
                hint = (path and cut_at_comma(given, key)) or suggest(str(key), self.options)
                problems.error(child(path, key), f"unknown {self.noun}. {hint}")
            elif (clean := self.options[key].field.read(item, child(path, key), problems)) is not None:
                values[key] = clean
        missing = [key for key, option in self.options.items() if option.required and key not in values]
        for key in missing:
            if is_empty(given.get(key)):
                problems.error(child(path, key), "is required.")
        if missing:
            return None
        return self.build(path=path, **values) if self.with_path else self.build(**values)

    def shape(self) -> Shape:
        defaults = defaults_of(self.build)
        keys = {
            name: Key(option.field.shape(), option.description, option.required, defaults.get(name))
            for name, option in self.options.items()
        }
        record = mapping_shape("a mapping", Keys(keys))
        if not self.shorthand:
            return record
        lone = keys[self.shorthand].shape
        return replace(
            record | replace(lone, summary=f"just its {self.shorthand}, which is {lone.summary}"), type="dict"
        )


class AnyMapping(Field):
    """A mapping that something else checks, such as a CRD's schema."""

    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Any]:
        mapping = as_mapping(value)
        self._check(mapping, path, problems)
        return mapping

    def shape(self) -> Shape:
        return mapping_shape("a mapping", Entries(Text().shape()))

    def _check(self, value: Any, path: str, problems: Problems) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                Text().read(key, child(path, key), problems)
                lacks_space(key, item, child(path, key), problems)
                self._check(item, child(path, key), problems)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                self._check(item, f"{path}[{index}]", problems)
        elif isinstance(value, str):
            Text().read(value, path, problems)
