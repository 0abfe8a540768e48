"""Hints for syntax errors that come from the habits of R, brms and Python."""

import re

from .errors import CompileError

_FORMULA = "y ~ normal(a + b * x + c[group], sigma)"
_EXPLAINED = 200  # Characters on each side of the error. The patterns backtrack, and a line may be very long.

# A hint applies if its pattern matches around the error, and may quote the pattern's groups.
_IN_EITHER_FORM = {
    r"^(import|from|library|with)\b.*": "a model is written in Stan or in the short form, not in Python or R",
    r"^\S+\.(bmod|stan)$": "that is the name of a file; bmod.load reads one, and bmod.compile takes its text",
    r"\b(np|numpy|jnp|pm|pt|math|dist|stats)\.[a-zA-Z]": r"leave out '\1.'",
    r"\b([a-zA-Z]\w*)\.([a-z]+)\(\)": r"write '\2(\1)'",
    r"(?<=\s)(and|or|not)\b": "'and', 'or' and 'not' are written '&&', '||' and '!'",
    r"@|%\*%": "the matrix product is written '*'",
    r"\bfor \w+ in\b": "a loop is written 'for (i in 1:size(y)) { ... }', and counts from 1",
}
_IN_THE_BLOCK_FORM = {
    r"^data \w+ *(,.*)?$": "a model has either blocks or a data line; the short form needs no 'model {'",
    r'^[\w."]*([,;\t][\w ."]+){2,}$': "if this is a table, give it as the data, and a model's file here",
}
_IN_THE_SHORT_FORM = {
    r'^data:? *"[^"]*\.(csv|tsv|xlsx|json|parquet)"': "this line names columns; give the file with --data",
    r"^data(:| (?!(int|real)\b)\w+ \w+(?=[ ,]|$)(?<! in))": "list the columns with commas: 'data x, y'",
    r"`([^`]+)`": r'give the column a plain name on the data line: data x = "\1"',
    r"(?<![\w)\]'])'([^']+)'": r'text has double quotes: "\1"',
    r"\b\w+\$([a-zA-Z]\w*)": r"write '\1' alone, and name it on the data line",
    r"\b[a-zA-Z]\w*\.[a-zA-Z]": "a name cannot contain a dot; write '_', and a_b reads the column 'a.b'",
    r"^\w+(, *\w+)+ *~": "give each parameter a statement of its own",
    r"~ *([\w.]+ *($|[-+*:|].*)|\(.*)": (
        f"the right of '~' is a distribution, not a formula; write as in '{_FORMULA}', "
        "and give each coefficient a prior"
    ),
}


def with_hint(error: CompileError, is_short: bool) -> CompileError:
    if not (span := error.span):
        return error
    text = span.source.text
    before = text[max(0, span.start - _EXPLAINED) : span.start].rpartition("\n")[2].lstrip()
    line = before + text[span.start : span.start + _EXPLAINED].partition("\n")[0].rstrip()
    for pattern, hint in (_IN_EITHER_FORM | (_IN_THE_SHORT_FORM if is_short else _IN_THE_BLOCK_FORM)).items():
        for match in re.finditer(pattern, line):
            if match.start() <= len(before) <= match.end():
                return CompileError(error.message, span, match.expand(hint))
    return error
