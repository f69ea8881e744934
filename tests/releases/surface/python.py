"""The Python client's public names and how they can be called, as one fact a line."""

import ast
import inspect
import re
import typing
from inspect import Parameter
from pathlib import Path

import varibatch

_PROTOCOLS = {"__init__", "__call__", "__enter__", "__exit__", "__iter__", "__next__", "__len__"}
_PROTOCOLS |= {"__getitem__", "__getitems__"}
# Only the client makes one.
_PRIVATE = {"BatchStream.__init__"}


def names():
    facts = set(_torch_facts())
    for name in varibatch.__all__:
        facts |= {name, *_facts(name, getattr(varibatch, name))}
    return facts


def new_requirements(released, today):
    """Arguments that a released function now needs, and did not."""
    added = (fact for fact in today - released if " requires " in fact)
    return {fact for fact in added if fact.split()[0] in released}


def _facts(name, value):
    if not inspect.isclass(value):
        if callable(value):
            yield from _call_facts(name, inspect.signature(value).parameters.values())
        return
    if typing.is_typeddict(value):
        yield from (f"{name} has key {key}" for key in value.__annotations__)
        return
    for position, field in enumerate(getattr(value, "_fields", ())):
        yield f"{name} item {position} of {len(value._fields)} is {field}"
    for base in value.__mro__[1:-1]:
        if base.__module__ == "builtins" or base.__name__ in varibatch.__all__:
            yield f"{name} is a {base.__name__}"
    for base in (base for base in value.__mro__ if base.__module__.startswith("varibatch")):
        for member in {*vars(base), *inspect.get_annotations(base)}:
            if _is_public(name, member):
                yield f"{name}.{member}"
                if inspect.isfunction(function := getattr(value, member, None)):
                    parameters = list(inspect.signature(function).parameters.values())
                    yield from _call_facts(f"{name}.{member}", parameters)


def _is_public(owner, member):
    return (member in _PROTOCOLS or member[0] != "_") and f"{owner}.{member}" not in _PRIVATE


def _call_facts(name, parameters):
    for position, each in enumerate(each for each in parameters if each.name != "self"):
        if each.kind == Parameter.VAR_KEYWORD:
            for options in re.findall(r"Unpack\[(?:\w+\.)*(\w+)\]", str(each.annotation)):
                keys = getattr(varibatch, options).__annotations__
                yield from (f"{name} takes {key}" for key in keys)
        elif each.kind != Parameter.VAR_POSITIONAL:
            if each.kind != Parameter.POSITIONAL_ONLY:
                yield f"{name} takes {each.name}"
            if each.kind != Parameter.KEYWORD_ONLY:
                yield f"{name} argument {position} is {each.name}"
            if each.default is Parameter.empty:
                yield f"{name} requires {each.name}"


def _torch_facts():
    """From the source, because PyTorch may be absent."""
    package = Path(varibatch.__file__).parent
    nodes = [node for path in package.rglob("*.py") for node in ast.parse(path.read_text()).body]
    classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
    [exported] = [
        ast.literal_eval(node.value)
        for node in ast.parse((package / "torch/__init__.py").read_text()).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    ]
    for name in exported:
        yield f"torch.{name}"
        for member, method in _methods(classes, name).items():
            if _is_public(name, member):
                yield f"torch.{name}.{member}"
                if any("property" in ast.unparse(each) for each in method.decorator_list):
                    yield f"torch.{name}.{member} is a property"
                yield from _call_facts(f"torch.{name}.{member}", _parameters(method.args))


def _methods(classes, name):
    if name not in classes:
        return {}
    methods = {}
    for base in reversed(classes[name].bases):
        methods |= _methods(classes, ast.unparse(base))
    body = classes[name].body
    return methods | {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def _parameters(arguments):
    kinds = [(each, Parameter.POSITIONAL_ONLY) for each in arguments.posonlyargs]
    kinds += [(each, Parameter.POSITIONAL_OR_KEYWORD) for each in arguments.args]
    defaults = [None] * (len(kinds) - len(arguments.defaults)) + arguments.defaults
    kinds += [(each, Parameter.KEYWORD_ONLY) for each in arguments.kwonlyargs]
    for (each, kind), default in zip(kinds, defaults + arguments.kw_defaults, strict=True):
        yield Parameter(each.arg, kind, default=default or Parameter.empty)
    if rest := arguments.kwarg:
        yield Parameter(rest.arg, Parameter.VAR_KEYWORD, annotation=ast.unparse(rest))
