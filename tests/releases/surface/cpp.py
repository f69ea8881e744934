"""The C++ client's public declarations, from clang's syntax tree, as one fact a line."""

import json
import tempfile

from tests.support.server import ROOT, run

_TOOLS = ROOT / ".env/build"
_FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl")


def declarations(source):
    include, proto = source / "client/cpp/include", source / "proto"
    headers = sorted(path.relative_to(include) for path in include.rglob("*.h"))
    with tempfile.TemporaryDirectory() as generated:
        files = proto.glob("varibatch/**/*.proto")
        run(_TOOLS / "bin/protoc", f"-I{proto}", f"--cpp_out={generated}", *files)
        text = run(
            _TOOLS / "bin/clang++-22",
            *("-std=c++20", "-fsyntax-only", "-w", "-xc++", "-"),
            f"--sysroot={_TOOLS}/x86_64-conda-linux-gnu/sysroot",
            *(f"-I{folder}" for folder in (include, generated, _TOOLS / "include")),
            *("-Xclang", "-skip-function-bodies"),
            *("-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=varibatch::client"),
            input="".join(f'#include "{header}"\n' for header in headers),
        ).stdout
    facts = {f"#include <{header}>" for header in headers}
    # The dump is one object after another.
    for namespace in json.loads("[" + text.replace("\n}\n{", "\n},{") + "]"):
        facts.update(_members("", namespace))
    return facts


def _members(prefix, scope):
    is_public, position = scope.get("tagUsed") != "class", 0
    for node in scope.get("inner", ()):
        kind, name = node["kind"], prefix + node.get("name", "")
        written = node.get("type", {}).get("qualType")
        if kind == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif not is_public or node.get("isImplicit") or node.get("explicitlyDeleted"):
            continue
        elif kind in _FUNCTIONS:
            yield from _calls(name, node)
        elif kind == "FieldDecl":
            # Initialisers depend on the order.
            yield f"{name} is field {position}: {written}"
            position += 1
        elif kind in ("TypeAliasDecl", "VarDecl", "EnumConstantDecl"):
            yield f"{name}: {written}"
        elif kind in ("NamespaceDecl", "EnumDecl") or node.get("completeDefinition"):
            yield name
            for base in node.get("bases", ()):
                yield f"{name} has the {base['access']} base {base['type']['qualType']}"
            yield from _members(f"{name}::", node)


def _calls(name, function):
    """One fact for each number of arguments, so that a new parameter with a default passes."""
    written = function["type"]["qualType"]
    result, qualifiers = written.partition("(")[0].strip(), written.rpartition(")")[2]
    parameters = [node for node in function.get("inner", ()) if node["kind"] == "ParmVarDecl"]
    required = sum("init" not in node for node in parameters)
    for count in range(required, len(parameters) + 1):
        types = ", ".join(node["type"]["qualType"] for node in parameters[:count])
        yield f"{name}({types}){qualifiers} -> {result}"
