"""What the programs offer to scripts and operators, as one fact a line."""

import re

from tests.releases import inputs
from tests.support.protocol import Metrics
from tests.support.server import BIN_DIR, Server, run
from tests.support.waiting import eventually

_FLAG = re.compile(r"^ {2,10}(?:(-\w), +)?(--[\w-]+)(.*)", re.MULTILINE)


def flags():
    return {*_help_facts("varibatch"), *_help_facts("varibatch-server")}


def _help_facts(program, *words):
    text = run(BIN_DIR / program, *words, "--help").stdout
    command = " ".join([program, *words])
    yield command
    for short, flag, rest in _FLAG.findall(text):
        yield f"{command} {flag}"
        if short:
            yield f"{command} {flag} is also {short}"
        for choices in re.findall(r":\{(.*?)\}", rest):
            yield from (f"{command} {flag} takes {choice}" for choice in choices.split(","))
        for variable in re.findall(r"Env:(\w+)", rest):
            yield f"{command} {flag} reads {variable}"
    yield from (f"{command} names {name}" for name in re.findall(r"(?<!Env:)VARIBATCH_\w+", text))
    for position, name in enumerate(_section(text, "POSITIONALS")):
        yield f"{command} argument {position} is {name}"
    for name in _section(text, "SUBCOMMANDS"):
        yield from _help_facts(program, *words, name)


def _section(text, heading):
    body = text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\w[\w-]*)", body, re.MULTILINE)


def metrics():
    """Those of a server that has streamed: types, series with their labels, and label values."""
    with Server(*Metrics.FLAGS) as server, server.client() as client:
        scrape = Metrics(server)
        inputs.upload(client, ["labelled"])
        list(client.batches("labelled", 10, count=1))
        eventually(lambda: scrape("calls_total") >= 4 and scrape("batches_sent_total"))
        text = scrape.text()
    facts = {" is a ".join(typed) for typed in re.findall(r"# TYPE (varibatch_\w+) (\w+)", text)}
    for series, labels in re.findall(r"^(varibatch_\w+)\{(.*)\}", text, re.MULTILINE):
        for label, value in re.findall(r'(\w+)="(.*?)"', labels):
            # A client may hang up on a stream before its end, so outcomes vary.
            shown = label if label in ("le", "outcome") else f"{label}={value}"
            facts.add(f"{series} has {shown}")
    return facts


def constants(source):
    """Error reasons and the Python client's variables, wherever in a part's source they stand."""
    facts = set()
    for part, patterns in {
        "server": ["core/**/*.cc", "core/**/*.h", "server/**/*.cc", "server/**/*.h"],
        "python": ["client/python/src/**/*.py"],
    }.items():
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            # Shorter words in the server are its help's placeholders, such as FILE.
            least = 4 if part == "server" else 2
            names = re.findall(rf'"([A-Z][A-Z_]{{{least},}}[A-Z])"', path.read_text())
            # The server's variables are in its help, and gRPC's are not ours.
            others = ("GRPC_", "VARIBATCH_") if part == "server" else "GRPC_"
            facts |= {f"{part} {name}" for name in names if not name.startswith(others)}
    return facts
