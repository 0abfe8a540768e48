"""Guards against an outcome that turns into a parameter, which would return the prior as the result."""

import re
from collections import Counter
from difflib import get_close_matches

from bmod.grammar import ast
from bmod.grammar.errors import CompileError

from .inputs import Inputs, Sources
from .trees import mentions, names, walk

_ALIKE = 0.8  # Two letters swapped in a word of five.


def guard_outcomes(inputs: Inputs, sources: Sources) -> None:
    _refuse_named_like_data(inputs, sources)
    outline = inputs.outline
    observed = names(*(tilde.outcome for tilde in outline.tildes)) & inputs.columns.keys()
    has_likelihood = observed or any(isinstance(node, ast.Increment) for node in walk(*outline.steps))
    uses = Counter(name.text for name in mentions(*outline.steps))
    for name, priors in outline.priors.items():
        if uses[name] != len(priors) or not priors:
            continue  # The model goes on to use it, as it would not an outcome.
        mention, ingredients = outline.first_mention[name], outline.ingredients(name) - {name}
        is_by_row = any(map(inputs.is_column, ingredients - outline.indices))
        taken = {inputs.columns[each].name for each in observed | (ingredients & inputs.columns.keys())}
        spare = {re.sub(r" *[(\[].*", "", each).lower(): each for each in sources.names if each not in taken}
        if close := get_close_matches(name.lower(), spare, n=1, cutoff=_ALIKE):
            message = f"'{name}' would be a parameter that nothing uses, but the data has '{spare[close[0]]}'"
            hint = "if that is the outcome, name it on the data line and spell it alike; or else rename this"
            if outline.data and not has_likelihood:
                raise CompileError(message, mention.span, hint)
            inputs.warn(message, mention.span, hint)
        elif is_by_row and spare and not has_likelihood and name not in outline.declared:
            inputs.warn(
                f"no data is observed: '{name}' is a parameter, so the result is the prior",
                mention.span,
                "put the outcome's column on the data line and on the left of '~'",
            )


def _refuse_named_like_data(inputs: Inputs, sources: Sources) -> None:
    claimed = {(column.name, column.origin) for column in inputs.columns.values()}
    for name, mention in inputs.outline.first_mention.items():
        if name in sources:
            column = sources.column(name, mention.span)
            if (column.name, column.origin) not in claimed:
                raise CompileError(
                    f"'{name}' would be a parameter, but {column.origin} has data named '{column.name}'",
                    mention.span,
                    f"add '{name}' to the data line if it is observed, or else rename the parameter",
                )
