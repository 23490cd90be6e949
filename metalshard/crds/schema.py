"""The OpenAPI schema of a model, in the structural form that CRDs need: no references, and no unions but one."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import inspect as types

from metalshard.crds.meta import Object

Schema = dict[str, Any]


def schema_of(model: type[Object]) -> Schema:
    """Return a new schema for a kind, without its admission rules."""
    schema = _schema(types.type_info(model))
    envelope = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    return {"description": inspect.getdoc(model), **schema, "properties": envelope | schema["properties"]}


def _schema(info: types.Type) -> Schema:
    match info:
        case types.Metadata():
            return _schema(info.type) | (info.extra_json_schema or {})
        case types.UnionType(types=(only, types.NoneType())):
            return _schema(only)
        case types.UnionType(types=(types.IntType(), types.StrType())):
            return {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}
        case types.StructType():
            return _struct(info)
        case types.DictType():
            return {"type": "object", "additionalProperties": _schema(info.value_type)}
        case types.VarTupleType():
            return _typed("array", items=_schema(info.item_type), minItems=info.min_length, maxItems=info.max_length)
        case types.EnumType():
            return _typed("string", enum=[member.value for member in info.cls])
        case types.LiteralType():
            return _typed("string", enum=list(info.values))
        case types.StrType():
            return _typed("string", pattern=info.pattern, maxLength=info.max_length)
        case types.DateTimeType():
            return _typed("string", format="date-time")
        case types.IntType():
            return _typed("integer", minimum=info.ge, maximum=info.le)
        case types.FloatType():
            return _typed("number")
        case types.BoolType():
            return _typed("boolean")
    raise TypeError(f"a CRD cannot express {info}")


def _typed(name: str, **keywords: object) -> Schema:
    return {"type": name} | {keyword: value for keyword, value in keywords.items() if value is not None}


def _struct(info: types.StructType) -> Schema:
    descriptions = _descriptions(info.cls)
    fields = [field for field in info.fields if field.name != "metadata"]  # The API server has its own schema for it.
    properties = {
        field.encode_name: {"description": descriptions[field.name], **_schema(field.type)} for field in fields
    }
    required = [field.encode_name for field in fields if field.default is msgspec.NODEFAULT]
    return _typed("object", properties=properties or None, required=required or None)


@cache
def _descriptions(model: type) -> dict[str, str]:
    """Read the docstrings under a class's fields, which Python does not keep."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found
