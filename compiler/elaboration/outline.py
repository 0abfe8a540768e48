"""What each name of a short-form program is, as far as its text alone can tell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches

from bmod.grammar import ast
from bmod.grammar.errors import CompileError, did_you_mean

from ..checking import messages
from ..checking.compounds import is_compound_syntax
from ..checking.names import DENSITIES, family, normalised
from ..library import OVERLOADS
from .networks import with_networks
from .trees import (
    Body,
    Namer,
    assigned,
    cell_uses,
    introduced,
    is_random,
    is_statistic,
    mentions,
    names,
    rewrite,
    root_name,
    subjects,
    walk,
)

ROW = "row"
OF_A_COLUMN = ("levels", "days")  # The functions that only the short form has.
_COMPUTED_MATRIX = "name the columns here, and make the matrix on a line of its own: X = [x, log(w)]"
_ORDERS = {"<", "<=", ">", ">="}


class Outline:
    def __init__(self, program: ast.ShortProgram) -> None:
        self.span = program.span
        self.spellings = _spellings(program)
        self.data: dict[str, ast.Observed] = {}
        self.declared: dict[str, tuple[ast.Name, ast.Type]] = {}
        self.steps: Body = []
        body, self.networks = with_networks(program.body, Namer(self.spellings))
        self.spellings |= _spellings(*(node for each in self.networks for node in each.body))
        self.functions = [node for node in body if isinstance(node, ast.Function)]
        own = {function.name.text for function in self.functions}
        if compound := next((node for node in walk(*body) if is_compound_syntax(node, own)), None):
            raise messages.unsupported("tuples and complex numbers", compound.span)
        for node in body:
            self._take(node)
        # A size in the type of some data may be left for its shape to give.
        self.sizes = {
            size.text: (name, position)
            for name, entry in reversed(self.data.items())
            if entry.type
            for position, size in enumerate((*entry.type.dims, *entry.type.sizes))
            if isinstance(size, ast.Name)
        }
        self.steps = [rewrite(step, self._as_tilde) for step in self.steps]
        self._inline_outcomes()

        self.writers: dict[str, Body] = defaultdict(list)
        public = {
            *self.declared,
            *(n.text for s in self.steps if isinstance(s, ast.Assignment) for n in assigned(s)),
        }
        for step in self.steps:
            for name in {each.text: each for each in assigned(step)}.values():
                if self.is_data(name.text):
                    raise CompileError(
                        f"cannot assign to '{name.text}', which is data",
                        name.span,
                        f"choose another name; or, to observe it, write '{name.text} ~ normal(...)'",
                    )
                if name.text in public:
                    self.writers[name.text].append(step)
        self.writers = dict(self.writers)
        self.tildes = [node for node in walk(*self.steps) if isinstance(node, ast.Tilde)]
        self.classes = {t.outcome.span.text for t in self.tildes if t.family.text.startswith("categorical")}
        self.priors = self._priors()
        self.indices = {
            name.text
            for node in walk(*self.steps)
            if isinstance(node, ast.Indexed)
            for name in map(root_name, node.indices)
            if name
        }
        self.defining = self._defining()
        self._refuse_unused_data()
        self._refuse_unknown_names()
        self._refuse_chained_comparisons()
        self.varying = self.depending_on(self.priors)
        for tilde in self.tildes:
            self._check_outcome(tilde)
        for each in self.networks:
            each.check(self.varying)

    def is_data(self, name: str) -> bool:
        return name in self.data or name in self.sizes

    def header(self, name: str) -> str:
        """What the sources call some data."""
        value = self.data[name].value
        return value.text if isinstance(value, ast.Label) else name

    def is_defined(self, name: str) -> bool:
        return self.is_data(name) or name in self.priors or name in self.writers

    def is_of_columns(self, call: ast.Call) -> bool:
        """Whether it is a statistic of data, cell by cell, which can skip the rows that have a gap."""
        return (
            is_statistic(call)
            and names(*call.arguments[:1]) <= self.data.keys()
            and not any(isinstance(each, ast.Indexed | ast.Label) for each in walk(*call.arguments[:1]))
        )

    def read_names(self) -> set[str]:
        """Those that are read by a step that does not assign them, or by a type."""
        own = (names(step) - {name.text for name in assigned(step)} for step in self.steps)
        return names(*self._types()).union(*own)

    def depending_on(self, sources: Iterable[str]) -> set[str]:
        """Those names, and all that are computed from them, local ones included."""
        flows = [(names(*steps), name) for name, steps in self.writers.items()]
        for node in walk(*self.steps):
            if isinstance(node, ast.Assignment):
                flows += [(names(node), name.text) for name in assigned(node)]
            elif isinstance(node, ast.Declared | ast.ForEach):
                flows.append(
                    (names(node.value if isinstance(node, ast.Declared) else node.container), node.name.text)
                )
        found = set(sources)
        while more := {name for reads, name in flows if reads & found} - found:
            found |= more
        return found

    def ingredients(self, name: str) -> set[str]:
        """The name, and all whose elements go into its definition or its distribution, however indirectly."""
        found, pending = set[str](), {name}
        while pending:
            found.add(each := pending.pop())
            steps = [*self.writers.get(each, ()), *self.priors.get(each, ())]
            pending |= {use.text for use in cell_uses(*steps)} - found
        return found

    def definition(self, name: str) -> ast.Assignment | None:
        """The assignment of a derived quantity that has only one, and that outside any loop or branch."""
        first, *others = self.writers[name]
        return first if isinstance(first, ast.Assignment) and first.operator == "=" and not others else None

    def is_repeatable(self, name: str) -> bool:
        """Whether a derived quantity may be replaced by its definition."""
        if not self.definition(name) or is_random(*self.writers[name]):
            return False
        changing = (
            self.writers[each] for each in names(*self.writers[name]) if self.writers.get(each, ())[1:]
        )
        return not any(name in self._names_between(steps[0], steps[-1]) for steps in changing)

    def _names_between(self, first: ast.Statement, last: ast.Statement) -> set[str]:
        start, end = (k for k, step in enumerate(self.steps) if step is first or step is last)
        return names(*self.steps[start : end + 1])

    def _take(self, node: ast.Statement) -> None:
        match node:
            case ast.Assignment(place=ast.Call(function=link, arguments=(ast.Name() as name,))):
                inverse = "exp" if link.text == "log" else "inv_logit"
                hint = f"apply the inverse on the right, as in '{name.text} = {inverse}(...)'"
                raise CompileError("a function cannot be assigned to", node.place.span, hint)
            case ast.Observed(value=ast.Collection(kind="row", elements=columns) as matrix) if columns:
                for column in columns:
                    if not isinstance(column, ast.Name):
                        raise CompileError("expected the name of a column", column.span, _COMPUTED_MATRIX)
                    self.data.setdefault(column.text, ast.Observed(column.span, column, None))
                self.steps.append(ast.Assignment(node.span, node.name, "=", matrix))
            case ast.Observed(name=name):
                if node.value and not isinstance(node.value, ast.Label):
                    hint = f'write {name.text} = [first, second] for a matrix, or {name.text} = "A header"'
                    raise CompileError("expected columns or a header", node.value.span, hint)
                if (earlier := self.data.get(name.text)) and earlier.span != earlier.name.span:
                    raise CompileError(f"'{name.text}' is already data", name.span)
                levels(node)
                self.data[name.text] = node
            case ast.Declaration():
                for each in node.variables:
                    self._declare(each.name, node.type)
                    if each.value:
                        self.steps.append(ast.Assignment(node.span, each.name, "=", each.value))
            case ast.Tilde(type=ast.Type() as type) if subject := root_name(node.outcome):
                self._declare(subject, type)
                self.steps.append(node)
            case ast.Function() | ast.Skip():
                pass
            case _:
                self.steps.append(node)

    def _declare(self, name: ast.Name, type: ast.Type) -> None:
        if name.text in self.declared:
            line = self.declared[name.text][0].span.line
            raise CompileError(f"'{name.text}' is already declared, on line {line}", name.span)
        self.declared[name.text] = name, type

    def _as_tilde(self, node: ast.Node) -> ast.Tilde | None:
        """`target += f_lpdf(y | ...)` observes `y` just as `~` does."""
        tilde = as_tilde(node)
        return tilde if tilde and set() < {*subjects(tilde)} <= self.data.keys() else None

    def _inline_outcomes(self) -> None:
        """After `log_y = log(y)`, observing `log_y` is observing `log(y)`, missing rows and all."""
        uses = Counter(name.text for name in mentions(*self.steps))
        for step in list(self.steps):
            if not (isinstance(step, ast.Assignment) and isinstance(step.place, ast.Name)):
                continue
            name = step.place
            users = [s for s in self.steps if isinstance(s, ast.Tilde) and s.outcome == name and not s.type]
            if len(users) == uses[name.text] - 1 == 1 and set() < names(step.value) <= self.data.keys():
                if name.text in self.data or name.text in self.declared:
                    continue
                inlined = replace(users[0], outcome=replace(step.value, span=users[0].outcome.span))
                if not isinstance(step.value, ast.Name):
                    self.steps = [inlined if s is users[0] else s for s in self.steps if s is not step]

    def _priors(self) -> dict[str, list[ast.Tilde]]:
        """The parameters, in the order in which they are first declared or given a distribution."""
        local = introduced(*self.steps) | {name.text for name in assigned(*self.steps)}
        found: list[tuple[ast.Name, ast.Tilde | None]] = [(name, None) for name, _ in self.declared.values()]
        for name, _ in found:
            if self.is_data(name.text):
                hint = f"give its type on the data line, as in 'data int {name.text}'"
                raise CompileError(f"'{name.text}' is data, so it cannot be declared here", name.span, hint)
        found += [(subject, tilde) for tilde in self.tildes if (subject := root_name(tilde.outcome))]
        priors: dict[str, list[ast.Tilde]] = {}
        self.first_mention: dict[str, ast.Name] = {}
        for name, tilde in sorted(found, key=lambda pair: pair[0].span.start):
            if not self.is_data(name.text) and name.text not in local:
                self.first_mention.setdefault(name.text, name)
                priors.setdefault(name.text, []).extend([tilde] if tilde else [])
        return priors

    def _defining(self) -> set[str]:
        """The names that give a variable its elements, as `g` does in `a[g] ~ ...` and in `vector[g] a`."""
        assignments = (node for node in walk(*self.steps) if isinstance(node, ast.Assignment))
        places = [*(tilde.outcome for tilde in self.tildes), *(node.place for node in assignments)]
        indices = [index for place in places if isinstance(place, ast.Indexed) for index in place.indices]
        sizes = [size for type in self._types() for size in (*type.dims, *type.sizes)]
        return {each.text for each in (*indices, *sizes) if isinstance(each, ast.Name)}

    def _types(self) -> list[ast.Type]:
        return [type for _, type in self.declared.values()] + [e.type for e in self.data.values() if e.type]

    def _refuse_unused_data(self) -> None:
        everywhere = mentions(*self.steps, *self._types())
        used = {name.text for name in everywhere}
        for name, entry in self.data.items():
            if name in used:
                continue
            others = {n.text.lower(): n for n in reversed(everywhere) if n.text not in self.data}
            if close := get_close_matches(name.lower(), others, n=1):
                similar = self.first_mention.get(others[close[0]].text, others[close[0]])
                message = f"the data '{name}' is never used, but the similar name '{similar.text}' is"
                raise CompileError(
                    message, similar.span, f"did you mean '{name}'? Or else correct the data line"
                )
            self._refuse_unknown_names()  # One of those may stand where this was meant.
            hint = f"use it as a predictor, observe it with '{name} ~ ...', or take it off the data line"
            raise CompileError(f"the data '{name}' is never used", entry.name.span, hint)

    def _refuse_unknown_names(self) -> None:
        functions = {function.name.text for function in self.functions}
        callable_names = {*functions, *OVERLOADS, *OF_A_COLUMN}
        for node in walk(*self.steps):
            if isinstance(node, ast.Tilde) and not any(
                node.family.text + s in callable_names for s in DENSITIES
            ):
                raise messages.unknown_distribution(node.family, callable_names)
            if isinstance(node, ast.Call) and normalised(node.function.text) not in callable_names:
                raise messages.unknown_function(node.function, callable_names)
        for root in (*self.steps, *self._types()):
            local = {ROW, *functions, *introduced(root), *(name.text for name in assigned(root))}
            for name in mentions(root):
                if name.text not in local and not self.is_defined(name.text):
                    raise self.undefined(name)

    def _refuse_chained_comparisons(self) -> None:
        """Stan would compare the 0 or 1 of `a < x` with `b`."""
        for node in walk(*self.steps):
            match node:
                case ast.Binary(left=ast.Binary() as first) if {node.operator, first.operator} <= _ORDERS:
                    second = f"{first.right.span.text} {node.operator} {node.right.span.text}"
                    hint = f"write '{first.span.text} && {second}'"
                    raise CompileError("comparisons cannot be chained", node.span, hint)

    def undefined(self, name: ast.Name) -> CompileError:
        text = name.text
        hint = did_you_mean(text, [*self.data, *self.priors, *self.writers])
        if text in {each.text for each in assigned(*self.steps)}:
            hint = f"it is set only inside a loop or a branch; declare it before that, as in 'real {text}'"
            hint += f", or 'vector[row] {text}' for a value in each row"
        elif not hint and any(
            isinstance(node, ast.Indexed) and name in node.indices for node in walk(*self.steps)
        ):
            hint = f'name it on the data line if it is a column; a label has quotes: "{text}"'
            hint = "leave out the index, since a statement applies to every row" if text == "i" else hint
        elif text in ("pi", "True", "TRUE", "False", "FALSE"):
            hint = "write 'pi()'" if text == "pi" else "write 1 for true and 0 for false"
        elif text in ("N", "n") and self.data:
            hint = f"the number of rows is size({list(self.data)[-1]})"
        hint = hint or f"name it on the data line, give it a prior with '{text} ~ ...', or define it with '='"
        return CompileError(f"'{text}' is not defined", name.span, hint)

    def _check_outcome(self, tilde: ast.Tilde) -> None:
        subject = root_name(tilde.outcome)
        if subject and subject.text in self.priors:
            return
        for name in mentions(tilde.outcome):
            if name.text in self.varying:
                raise CompileError(
                    f"the left of '~' must be a parameter or an expression of data, but '{name.text}' "
                    f"{'is a parameter' if name.text in self.priors else 'depends on parameters'}",
                    name.span,
                    "give the parameter itself a distribution, or use 'target +=' with any Jacobian",
                )


def as_tilde(node: ast.Node) -> ast.Tilde | None:
    """`target += f_lpdf(y | ...)` as `y ~ f(...)`."""
    match node:
        case ast.Increment(total="target", value=ast.Call(arguments=(outcome, *rest)) as call):
            if (name := normalised(call.function.text)).endswith(DENSITIES) and call.has_bar:
                return ast.Tilde(node.span, outcome, replace(call.function, text=family(name)), tuple(rest))
    return None


def levels(entry: ast.Observed) -> list[str] | None:
    """The labels that were declared, in order."""
    if not entry.levels:
        return None
    elements = entry.levels.elements if isinstance(entry.levels, ast.Collection) else ()
    labels = [e.text if isinstance(e, ast.Label) else e.span.text.replace(" ", "") for e in elements]
    if len(set(labels)) < max(len(labels), 1):
        hint = f'write {entry.name.text} in {{"low", "middle", "high"}}'
        raise CompileError("expected a list of different levels", entry.levels.span, hint)
    return labels


def _spellings(*roots: ast.Node) -> set[str]:
    return {node.text for root in roots for node in _everything(root) if isinstance(node, ast.Name)}


def _everything(node: ast.Node) -> Iterator[ast.Node]:
    yield node
    for child in node.children():
        yield from _everything(child)
