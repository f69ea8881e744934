"""Writes the typed keywords for sampler.proto's plain fields, from its descriptor set on stdin.

`./dev stubs` runs it. A keyword's documentation is its field's comment.
"""

from __future__ import annotations

import sys
import textwrap

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

HEADER = '''# Written by ./dev stubs from sampler.proto. Do not edit.
"""The keywords that are plain fields of a specification."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class PlainOptions(TypedDict, total=False):
'''
SCALARS = {
    Field.TYPE_BOOL: "bool",
    Field.TYPE_DOUBLE: "float",
    Field.TYPE_INT32: "int",
    Field.TYPE_INT64: "int",
    Field.TYPE_UINT64: "int",
    Field.TYPE_STRING: "str",
}


def python_type(field: Field) -> str | None:
    """None for a field that is not plain."""
    if field.type_name:
        shares = "Mapping[Any, float]"
        is_map = field.type_name.endswith("Entry")
        return f"{shares} | Sequence[tuple[float, {shares}]]" if is_map else None
    if field.label == Field.LABEL_REPEATED:
        return "str | Sequence[str]"
    return SCALARS.get(field.type)


def keywords(file: FileDescriptorProto) -> dict[str, tuple[str, str]]:
    """Each keyword's type and documentation."""
    comments = {
        tuple(place.path): " ".join(place.leading_comments.split())
        for place in file.source_code_info.location
    }
    fields = {
        message.name: [
            (field, comments[file.MESSAGE_TYPE_FIELD_NUMBER, i, message.FIELD_FIELD_NUMBER, j])
            for j, field in enumerate(message.field)
        ]
        for i, message in enumerate(file.message_type)
    }
    methods = []
    types = {}
    owners: dict[str, dict[str, list[str]]] = {}
    for field, comment in fields["SamplerSpec"]:
        is_method = field.HasField("oneof_index") and not field.proto3_optional
        methods += [f'"{field.name}"'] * is_method
        own = fields[field.type_name.rpartition(".")[2]] if is_method else [(field, comment)]
        for option, text in own:
            if (kind := python_type(option)) and option.name != "batch_size":
                types[option.name] = kind
                names = owners.setdefault(option.name, {}).setdefault(text, [])
                names += [field.name] * is_method
    found = {"method": ("str", f'One of {", ".join(methods)}. Default: "herded_epochs".')}
    for name, kind in types.items():
        texts = (
            f"For {', '.join(names)}: {text}" if names else text
            for text, names in owners[name].items()
        )
        found[name] = kind, " ".join(texts)
    return found


def main() -> None:
    [file] = FileDescriptorSet.FromString(sys.stdin.buffer.read()).file
    lines = [
        f"{name}: {kind} | None\n" + textwrap.fill(f'"""{text}"""', 96, break_on_hyphens=False)
        for name, (kind, text) in keywords(file).items()
    ]
    print(HEADER + textwrap.indent("\n".join(lines), "    "))


if __name__ == "__main__":
    main()
