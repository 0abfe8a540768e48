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
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from mangling import ROOT, cases_in, mangled, own_cases, respaced

import bmod
from bmod.compiler import analyse
from bmod.compiler.lowering import lower
from bmod.data import NoDataError
from bmod.editing import answers
from bmod.editing.document import Document
from bmod.grammar.formatting import formatted
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.parser import is_short_form, parse, parse_short
from bmod.grammar.source import Source
from bmod.grammar.tokens import decoded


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
