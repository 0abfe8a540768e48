"""Our own models and data, and seeded ways to spoil them."""

import json
import random
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import bmod
from bmod.compiler.checking.names import DENSITIES, FROM_PLUGINS
from bmod.compiler.library import OVERLOADS
from bmod.grammar import ast
from bmod.grammar.parser import is_short_form, parse, parse_short
from bmod.grammar.source import Source

ROOT = Path(__file__).parents[1]
FUNCTIONS = sorted(OVERLOADS.keys() - FROM_PLUGINS)  # Whichever tests have run before.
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
        name = rng.choice(FUNCTIONS)
        families = [each[:-5] for each in FUNCTIONS if each.endswith(DENSITIES)]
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
        call = f"{rng.choice(FUNCTIONS)}({', '.join('@' * rng.randint(1, 3))})"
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
