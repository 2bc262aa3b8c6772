"""What pcsdash offers to programs, as lines of text. Each file in `released/` lists one kind of offer."""

import enum
import inspect
import pkgutil
import re
from functools import cached_property, reduce
from importlib import import_module
from pathlib import Path

import click
import pydantic
from django.utils.functional import cached_property as django_cached_property

import pcsdash
from pcsdash.api.urls import api
from pcsdash.celery import app
from pcsdash.cli import main
from tests.support.routes import all_routes

RELEASED = Path(__file__).with_name("released")
_PROPERTIES = (property, cached_property, django_cached_property)


def released(kind):
    return (RELEASED / f"{kind}.txt").read_text().splitlines()


def routes():
    for route in all_routes():
        yield f"{route.method} /{re.sub(r'<[^>]+>', '{}', route.pattern)}"


def _operations(schema):
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {re.sub(r'{[^}]+}', '{}', path)}", operation


def operation_ids():
    """Generated clients name their methods after these."""
    return (f"{route} {each['operationId']}" for route, each in _operations(api.get_openapi_schema()))


def rest_members():
    schema = api.get_openapi_schema()
    for route, operation in _operations(schema):
        for parameter in operation.get("parameters", ()):
            if parameter["in"] == "query":
                yield f"{route} query.{parameter['name']}"
        parts = {"body": operation.get("requestBody", {}), **operation["responses"]}
        for label, part in parts.items():
            for content in part.get("content", {}).values():
                shape = content.get("schema", {})
                yield from _members(f"{route} {label}", shape, schema["components"]["schemas"])


def _members(prefix, shape, models):
    if reference := shape.get("$ref"):
        name = reference.rpartition("/")[2]
        others = {other: model for other, model in models.items() if other != name}
        yield from _members(prefix, models.get(name, {}), others)
    for name, member in shape.get("properties", {}).items():
        yield f"{prefix}.{name}"
        yield from _members(f"{prefix}.{name}", member, models)
    for inner in [*shape.get("anyOf", ()), *shape.get("allOf", ()), *filter(None, [shape.get("items")])]:
        yield from _members(prefix, inner, models)


def commands(command=main, words="pcsdash"):
    yield words
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"{words} <argument {number}>" for number, _ in enumerate(arguments, 1))
    for option in command.params:
        if isinstance(option, click.Option):
            yield from (f"{words} {flag}" for flag in option.opts + option.secondary_opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{words} {name}")


def variables():
    for path in Path(pcsdash.__file__).with_name("settings").glob("*.py"):
        yield from re.findall(r'"(PCSDASH_[A-Z0-9_]+|[A-Z]+_URL)"', path.read_text())


def tasks():
    app.loader.import_default_modules()
    return (name for name in app.tasks if name.startswith("pcsdash."))


def _modules():
    for info in pkgutil.walk_packages(pcsdash.__path__, "pcsdash."):
        if "migrations" not in info.name and not info.name.endswith("__main__"):
            module = import_module(info.name)
            yield info, module, Path(module.__file__).read_text()


def constants():
    """Each public name that a module assigns, and each that a package re-exports."""
    for info, module, source in _modules():
        assigned = re.findall(r"^([A-Za-z]\w*)(?::.*)? = ", source, re.MULTILINE)
        yield from (f"{info.name}:{name}" for name in [*assigned, *vars(module).get("__all__", ())])


def names():
    """Each public function, class, method and property, with its parameters. `=` marks a default."""
    for info, module, source in _modules():
        for name in re.findall(r"^(?:def|class) ([A-Za-z]\w*)", source, re.MULTILINE):
            thing = getattr(module, name)
            yield f"{info.name}:{name}{_parameters(thing)}"
            if inspect.isclass(thing):
                yield from (f"{info.name}:{name}.{member}" for member in _class_members(thing))


def _class_members(cls):
    if issubclass(cls, enum.Enum):
        yield from cls.__members__
    written = re.findall(r"^    def ([A-Za-z]\w*)", inspect.getsource(cls), re.MULTILINE)
    for name in written:
        is_property = isinstance(inspect.getattr_static(cls, name), _PROPERTIES)
        yield name if is_property else name + _parameters(getattr(cls, name))


def _parameters(thing):
    """Nothing for what is called by a framework alone, or takes its arguments from a base class."""
    if inspect.isclass(thing):
        if issubclass(thing, pydantic.BaseModel | enum.Enum) or "__init__" not in vars(thing):
            return ""
    elif not inspect.isroutine(thing):
        return ""
    signature = inspect.signature(thing)
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "")


def broken_names():
    lines = released("names") + released("constants")
    return [f"{line}: {fault}" for line in lines if (fault := fault_of(line))]


def fault_of(line):
    """Why a program that uses this line of `names.txt` would fail today, or "" if it would not."""
    module, name, parameters = re.fullmatch(r"([\w.]+):([\w.]+)(?:\((.*)\))?", line).groups()
    try:
        thing = reduce(_member, name.split("."), import_module(module))
        if parameters is not None:
            _check_calls(inspect.signature(thing), parameters.split(", ") if parameters else [])
    except (ImportError, AttributeError, TypeError) as error:
        return str(error)
    return ""


def _member(owner, name):
    # A property may have become a field of its dataclass, which the class itself does not show.
    return None if name in getattr(owner, "__dataclass_fields__", ()) else getattr(owner, name)


def _check_calls(signature, parameters):
    """Bind the shortest and the longest call that the release took, by position and by keyword."""
    named = [each for each in parameters if each[0] not in "*/"]
    star = next((at for at, each in enumerate(parameters) if each[0] == "*"), len(parameters))
    positional = [each.rstrip("=") for each in parameters[:star] if each != "/"]
    for chosen in (named, [each for each in named if not each.endswith("=")]):
        keywords = {each.rstrip("="): each.rstrip("=") for each in chosen}
        by_keyword = None if "/" in parameters else signature.bind(**keywords)
        by_position = signature.bind(
            *[keywords.pop(each) for each in positional if each in keywords], **keywords
        )
        if by_keyword and by_keyword.arguments != by_position.arguments:
            raise TypeError("its parameters are in another order")
