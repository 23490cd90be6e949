"""Flags and METALSHARD_* variables, generated from the settings."""

import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import click
import msgspec

S = TypeVar("S", bound=msgspec.Struct)


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def options(model: type[msgspec.Struct]) -> Iterator[click.Option]:
    for field in msgspec.structs.fields(model):
        if _is_group(field.type):
            yield from options(field.type)
            continue
        kind, *notes = typing.get_args(field.type)
        flag, default = _flag(field.name), field.default
        if kind is bool:
            flag += f"/--no-{flag[2:]}"
        elif typing.get_origin(kind) is typing.Literal:
            kind = click.Choice(typing.get_args(kind))
        elif typing.get_origin(kind) is tuple:
            kind, default = str, ",".join(default)
        yield click.Option(
            [flag],
            type=kind,
            default=default,
            show_default=default != "",
            envvar=f"METALSHARD_{field.name.upper()}",
            show_envvar=True,
            help=next(note.description for note in notes if note.description),
        )


def settings_from(model: type[S], values: Mapping[str, Any]) -> S:
    try:
        return msgspec.convert(_nested(model, values), model)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        name = re.findall(r"\w+", path.partition("[")[0])[-1:]
        raise click.UsageError(f"{_flag(name[0])}: {problem}" if name and name[0] in values else problem) from None


def _nested(model: type[msgspec.Struct], values: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for field in msgspec.structs.fields(model):
        if _is_group(field.type):
            nested[field.name] = _nested(field.type, values)
        elif isinstance(field.default, tuple):
            nested[field.name] = [item for part in values[field.name].split(",") if (item := part.strip())]
        else:
            nested[field.name] = values[field.name]
    return nested
