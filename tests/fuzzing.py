"""Mangles models and their data. Whatever comes of that, bmod must run it or raise a `BmodError`.

The tests run a few hundred cases. For a long run, which may also start from the .stan files in other folders:

    python tests/fuzzing.py SECONDS FIRST_SEED [FOLDER]...
"""

import json
import math
import random
import re
import signal
import sys
import tempfile
import threading
import time
import tomllib
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bmod
from bmod.compiler import analyse
from bmod.compiler.library import OVERLOADS
from bmod.compiler.lowering import lower
from bmod.data import NoDataError
from bmod.editing import answers
from bmod.editing.document import Document
from bmod.grammar import ast
from bmod.grammar.formatting import formatted
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.parser import is_short_form, parse, parse_short
from bmod.grammar.source import Source
from bmod.grammar.tokens import decoded

ROOT = Path(__file__).parents[1]
TOKEN = re.compile(r'"[^"\n]*"|[A-Za-z]\w*|\d[\d.]*(?:e-?\d+)?|%/%|\.?[-+*/^<>=!]=?|&&|\|\||\s+|.')
NUMBERS = "0 1 2 3 -1 33 0.0 0.5 1e308 1e-320 1e999 2147483647 2147483648 1_0 2i".split()  # noqa: SIM905
OPERATORS = "+ - * / % ^ .* ./ .^ %/% \\ == != < >= && || = += .*= ~ , : |".split()  # noqa: SIM905
TYPES = [*ast.TYPES, "complex", "complex_vector", "void", "array[2] int", "array[0] real", "tuple(real, int)"]
WRAPPERS = """
    -@ | !@ | @' | (@) | [@] | {@} | [@, @] | {@, @} | (@, @) | (@, @).2 | @[1] | @[:] | @[2:1] | @[1, 1]
    | @[{1, 1}] | @[row] | @.1 | (@ ? @ : @) | sum(@) | size(@) | log(@) | @ * @ | @ + 1i | to_vector(@)
    | rep_vector(@, 0) | [] | "a" | row | target() | levels(@) | mean(@) | @ == "a" | not_a_number()
"""
HEADERS = "if (@) | while (0 < -1) | for (i in 1:@) | for (i in @) | if (@) print(@); else".split(" | ")  # noqa: SIM905
CHARACTERS = ["\0", "\r", "\f", "\t", "\n", "é", "😀", "\u2028", "٣", "#", '"', "/*", "*/", "//", "#include "]
VALUES = [
    None,
    True,
    "",
    "a",
    "NaN",
    "inf",
    [],
    [[]],
    {},
    {"1": 1},
    -1,
    0,
    0.5,
    2**31,
    2**70,
    1e308,
    [1, [2]],
]
CELLS = [
    "",
    "NA",
    "nan",
    "-inf",
    "1e999",
    "-1",
    "0.5",
    "9" * 30,
    "a b",
    '"',
    "é",
    "1,5",
    "true",
    "2020-01-01",
]


class Case(NamedTuple):
    model: str
    data: str = ""
    ending: str = ".json"


def own_cases():
    found = cases_in(ROOT / "examples")
    for path in sorted((ROOT / "tests/cases").glob("*.toml")):
        case = tomllib.loads(path.read_text())
        found.append(Case(case["model"], case.get("data", "")))
    return found


def cases_in(folder):
    found = []
    for path in sorted([*folder.rglob("*.stan"), *folder.rglob("*.bmod")]):
        beside = [path.with_suffix(ending) for ending in (".json", ".csv")]
        data = [(each.read_text(), each.suffix) for each in beside if each.exists()]
        found.append(Case(path.read_text(errors="replace"), *(data[0] if data else ())))
    return [case for case in found if len(case.model) + len(case.data) < 20_000]


def mangled(cases, seed):
    rng = random.Random(seed)
    model, data, ending = rng.choice(cases)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if data and rng.random() < 0.3:
            data = (with_other_value if ending == ".json" else with_other_cell)(data, rng)
        else:
            model = rng.choice([with_other_token, with_other_node, with_other_node])(model, rng)
    return Case(model, data, ending)


def with_other_token(text, rng):
    tokens = TOKEN.findall(text) or [";"]
    place = rng.choice([k for k, token in enumerate(tokens) if token.strip()] or [0])
    token = tokens[place]
    if rng.random() < 0.3:
        other = rng.choice(["", token * 2, rng.choice(tokens), token + rng.choice(CHARACTERS)])
    elif token in TYPES:
        other = rng.choice(TYPES)
    elif tokens[place + 1 : place + 2] == ["("]:
        name = rng.choice(sorted(OVERLOADS))
        families = sorted(each[:-5] for each in OVERLOADS if each.endswith(("_lpdf", "_lpmf")))
        other = rng.choice(families) if "~" in tokens[max(0, place - 2) : place] else name
    elif token[0].isalpha():
        other = rng.choice([each for each in tokens if each[0].isalpha()])
    else:
        other = rng.choice(NUMBERS if token[0].isdigit() else OPERATORS)
    return "".join([*tokens[:place], other, *tokens[place + 1 :]])


def with_other_node(text, rng):
    """Most of these still parse, so they reach the later stages."""
    source = Source("model", text)
    try:
        nodes = [(parse_short if is_short_form(source) else parse)(source)]
    except bmod.BmodError:
        return text
    for node in nodes:
        nodes.extend(node.children())
    expressions = [node.span for node in nodes if isinstance(node, ast.Expression)]
    statements = [node.span for node in nodes if isinstance(node, ast.Statement)]
    if not expressions:
        return text
    if rng.random() < 0.25:
        span, other = rng.choice(statements), rng.choice(statements).text
        new = rng.choice(["", f"{span.text}\n{other}", f"{rng.choice(HEADERS)} {span.text}", f"{{{other}}}"])
    else:
        span = rng.choice(expressions)
        call = f"{rng.choice(sorted(OVERLOADS))}({', '.join('@' * rng.randint(1, 3))})"
        wrapper = rng.choice(WRAPPERS.split("|")).strip()
        new = rng.choice([wrapper, wrapper, call, rng.choice(NUMBERS), rng.choice(expressions).text])
    new = re.sub("@", lambda _: rng.choice([span, rng.choice(expressions)]).text, new)
    return text[: span.start] + new + text[span.end :]


def with_other_value(text, rng):
    def changed(value):
        if value and isinstance(value, dict | list) and rng.random() < 0.85:
            key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
            if rng.random() < 0.1:
                del value[key]
            else:
                value[key] = changed(value[key])
            return value
        return rng.choice([*VALUES, [value], [value, value]])

    try:
        whole = json.loads(text)
    except ValueError:
        return text
    return with_other_token(text, rng) if rng.random() < 0.1 else json.dumps(changed(whole))


def with_other_cell(text, rng):
    rows = [line.split(",") for line in text.splitlines()]
    column, cell = rng.randrange(len(rows[0])), rng.choice([*CELLS, *CHARACTERS, *rows[0]])
    rows = rows[: rng.choice([1, 2, 3, None, None, None, None])]
    for row in rng.choice([rows[:1], rows[1:], [rng.choice(rows)]]):
        row[column : column + 1] = rng.choice([[cell], [cell], [cell], [], [cell, cell]])
    return "".join(",".join(row) + "\n" for row in rows)


def respaced(text, rng):
    """The same words, with other white space and more comments between them."""
    gaps = [
        " ",
        "\n",
        "\n\n\t",
        " // a\n",
        "\n// b\n\n",
        " /* c */ ",
        "/* d */\n",
        "\n  /* e\n   f */",
        " " * 80,
    ]
    chance = rng.choice([0.01, 0.05, 0.3])
    return re.sub(
        r'//.*|#.*|"[^"\n]*"|[\w.]+|[][(){},;]',
        lambda word: word[0] + (rng.choice(gaps) if rng.random() < chance else ""),
        text,
    )


def check_formatting(source):
    """If it parses, formatting keeps its tree and its comments, and formatting again changes nothing."""
    read = parse_short if is_short_form(source) else parse
    try:
        tree = read(source)
    except bmod.BmodError:
        return False
    once = Source(source.name, formatted(source))
    with room_to_recurse():
        assert read(once) == tree
    assert "".join(once.text.split()) == "".join(source.text.split())
    assert comments(once.text) == comments(source.text)
    assert formatted(once) == once.text
    return True


def comments(text):
    return [each.split() for each in re.findall(r'"[^"\n]*"|//.*|#.*|/\*[\s\S]*?\*/', text)]


def attempt(case, folder, evaluate):
    """How far the case got. Anything but a `BmodError` that can be shown is raised."""
    model, data = folder / "model.bmod", folder / f"data{case.ending}"
    model.write_text(case.model, encoding="utf-8")
    data.write_text(case.data, encoding="utf-8")
    try:
        with warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):
            loaded = bmod.load(model, data if case.data else None)
        if evaluate:
            gradient_within_a_minute(loaded)
    except NoDataError:
        return lowered_without_data(Source("model", case.model))
    except bmod.BmodError as error:
        assert error.message in str(error)
        return type(error).__name__
    return "ran"


def gradient_within_a_minute(model):
    native = model.native()
    (timer := threading.Timer(60, native.cancel)).start()
    try:
        native.value_and_grad(np.full(model.dim, 0.3))
    finally:
        timer.cancel()


def sampled(folder, data):
    """A few draws of the last attempt, summarised and saved, and its expansion."""
    with suppress(bmod.BmodError), warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):
        bmod.expand(folder / "model.bmod", data)
        fit = bmod.load(folder / "model.bmod", data).sample(
            chains=1, warmup=3, draws=4, seed=1, progress=False
        )
        str(fit.summary())
        fit.save(folder / "fit.nc")


def ask_as_an_editor(text, rng):
    document = Document(Source("model", text))
    for offset in (rng.randint(0, len(text)) for _ in range(5)):
        if found := answers.hover(document, offset):
            assert found[0].start <= offset <= found[0].end
        assert answers.completions(document, offset) or document.code[offset - 1] == "\0"
        if call := document.open_call(offset):
            answers.signatures(document, call[0])


def lowered_without_data(source):
    try:
        if not is_short_form(source):
            program = analyse(source)
            with room_to_recurse():
                lower(program, {node.symbol.name: (3, 3) for node in program.data}, True)
    except bmod.BmodError as error:
        return type(error).__name__
    return "lowered"


class TooSlow(BaseException):
    """A mangled model may well loop for ever."""


def main(seconds, seed, *folders):
    def give_up(*_):
        nonlocal deadline
        if time.process_time() > deadline:
            deadline = math.inf
            raise TooSlow

    deadline = math.inf
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    pools = [own_cases(), cases_in(ROOT / "examples/short"), *(cases_in(Path(each)) for each in folders)]
    folder, outcomes, seed = Path(tempfile.mkdtemp()), Counter(), int(seed)
    print(f"After a crash, its input is in {folder}", flush=True)
    while time.process_time() < float(seconds):
        case = mangled(pools[seed % len(pools)], seed)
        try:
            deadline = time.process_time() + 8
            if seed % 5 == 0:
                case = case._replace(model=respaced(case.model, random.Random(seed)))
                check_formatting(decoded("model", case.model.encode()))
            outcome = attempt(case, folder, evaluate=seed % 7 == 0)
            if seed % 11 == 0:
                ask_as_an_editor(case.model, random.Random(seed))
            if seed % 13 == 0 and outcome == "ran":
                sampled(folder, folder / f"data{case.ending}" if case.data else None)
        except (Exception, TooSlow) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, TooSlow)]
            outcome = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            if outcome not in outcomes:
                (folder / f"{seed}.json").write_text(json.dumps(case))
                print(f"seed {seed}: {outcome}: {str(error)[:200]}", flush=True)
        outcomes[outcome] += 1
        seed, deadline = seed + 1, math.inf
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(outcomes)


if __name__ == "__main__":
    main(*sys.argv[1:])
