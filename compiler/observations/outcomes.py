"""Sorts the terms of the log density into priors, the likelihood of each outcome, and the rest."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import called_name, operands, walk
from ..dependence import Body, Contents, Dependence, indices, rewritten, variable_of
from .circles import Circles
from .terms import Call, Site, Term, bare, find_terms, site_of

_AS_A_DISTRIBUTION = "write it as 'y ~ family(...)' or 'target += family_lpdf(y | ...)', of the data itself"


@dataclass(eq=False)
class Outcome:
    name: str
    subject: typed.Symbol
    sites: list[Site] = field(default_factory=list)
    # Other terms in a loop over its elements, each with a density there that says which element.
    factors: list[Site] = field(default_factory=list)
    tangles: list[Term] = field(default_factory=list)  # Terms that belong to no one element.

    @property
    def all_sites(self) -> list[Site]:
        return self.sites + self.factors

    @property
    def is_plain(self) -> bool:
        return all(site.is_plain for site in self.all_sites)

    @property
    def is_log(self) -> bool:
        """Whether it is the logarithm of its subject."""
        return all(
            called_name(site.outcome) == "log" and bare(operands(site.outcome)[0]) is site.place
            for site in self.all_sites
        )

    def require_density(self) -> None:
        for term in self.tangles:
            message = f"this term is not that of one row of '{self.name}', so the rows cannot be told apart"
            raise CompileError(message, term.value.span, _AS_A_DISTRIBUTION)

    def uncensored(self, body: Body) -> Body:
        """Without the branches that only choose between a density and its CDFs, which have one law."""
        sites = {id(site.term.statement): site for site in self.sites if not site.truncation}

        def change(node: typed.Statement) -> Body:
            if isinstance(node, typed.Scope) and len(node.body) == 1 and id(node.body[0]) in sites:
                return node.body
            if isinstance(node, typed.If) and len(node.then) == len(node.otherwise) == 1:
                one, other = (sites.get(id(side[0])) for side in (node.then, node.otherwise))
                if one and other and (one.family, one.call.arguments) == (other.family, other.call.arguments):
                    return node.otherwise if one.is_tail else node.then
            return (node,)

        return rewritten(body, change)


class Likelihood:
    def __init__(self, program: typed.Program) -> None:
        self.program, self.dependence = program, Dependence(program)
        self.body = program.transformed_parameters + program.model
        self._contents = Contents(self.body)
        self.priors: dict[typed.Symbol, list[Site]] = {node.symbol: [] for node in program.parameters}
        self.outcomes: dict[str, Outcome] = {}
        self.others: list[Term] = []  # They involve parameters, but are no prior, and touch no outcome.
        self._sizes = {
            node.symbol: variable_of(node.sizes[0])
            for node in (*program.data, *program.transformed_data)
            if isinstance(node, typed.Declaration) and node.sizes
        }
        rest = [term for term in find_terms(self.body) if not self._take_as_site(term)]
        constants = dict.fromkeys(t for t in rest if not self.dependence.parameters_behind(self.inputs(t)))
        rest = [term for term in rest if term not in constants and not self._take_as_factor(term)]
        for term in constants:
            self._take_as_weight(term)
        for term in rest:
            self._find_hidden_outcomes(term)
        for term in rest:
            touched = self._touched_by(term)
            for outcome in touched:
                outcome.tangles.append(term)
            self.others += [term] * (not touched)

    def require_outcomes(self) -> None:
        if self.outcomes:
            return
        for term in self.others:
            if not self._sizes.keys().isdisjoint(self.behind([term])):
                message = "this term uses the data, but is not the distribution of an outcome"
                raise CompileError(message, term.value.span, _AS_A_DISTRIBUTION)
        raise CompileError("the model gives no data a distribution, so it has no outcome")

    def sites(self) -> list[Site]:
        """Those of every outcome."""
        return [site for outcome in self.outcomes.values() for site in outcome.all_sites]

    def inputs(self, term: Term) -> set[typed.Symbol]:
        """The variables that a term reads, or that decide whether it is added."""
        root = term.statement if isinstance(term.statement, typed.Tilde) else term.value
        return self.dependence.mentions([root]) | self.dependence.guards[id(term.statement)]

    def behind(self, terms: Iterable[Term]) -> set[typed.Symbol]:
        """Those, and all that decide their values."""
        return self.dependence.behind(symbol for term in terms for symbol in self.inputs(term))

    def body_for(self, terms: Collection[Term]) -> Body:
        """The outermost statements that have the terms, or set a variable behind them."""
        return self._contents.around(self.behind(terms), (term.statement for term in terms))

    @cached_property
    def circles(self) -> Circles:
        return Circles(self.program.transformed_data + self.body)

    def shaping(self, site: Site) -> set[typed.Symbol]:
        """The variables in its arguments and conditions. Those on its own element only leave rows out."""
        own = self.circles.own_tests(site)
        tests = (each[0] for each in self.circles.tests(site) if each not in own)
        return self.dependence.mentions([*site.arguments, *tests])

    def refuse_parts(self, outcome: Outcome) -> None:
        """Of a variable like `y` beside `y > 0`, whose draws would not agree."""
        for other in self.outcomes.values():
            if other is not outcome and other.subject is outcome.subject:
                for test, _ in (test for site in outcome.sites for test in self.circles.own_tests(site)):
                    message = f"'{outcome.name}' cannot be drawn: this needs it, but '{other.name}' is drawn"
                    raise CompileError(message, test.span, f"give '{other.name}' as a column of the data")

    def follows(self, site: Site, subject: typed.Symbol) -> bool:
        """Whether a density depends on elements of `subject`, beyond its statistics."""
        symbols, behind = self.shaping(site), self.dependence.behind
        return subject in behind(symbols) and subject in behind(symbols, self.statistics(subject))

    def statistics(self, subject: typed.Symbol) -> set[typed.Symbol]:
        """The transformed data whose sizes have nothing to do with the rows of `subject`."""
        rows = subject, self._sizes.get(subject)
        return {
            node.symbol
            for node in self.program.transformed_data
            if isinstance(node, typed.Declaration)
            if not any(isinstance(each, typed.Variable) and each.symbol in rows for each in walk(node.sizes))
        } - {subject}

    def row_count(self, outcome: Outcome) -> typed.Symbol | None:
        """The variable of the data that is the outcome's first size."""
        size = self._sizes.get(outcome.subject)
        return size if size and size.origin == "data" and not size.type.rank else None

    def _take_as_site(self, term: Term) -> bool:
        if term.is_subtracted or not (site := site_of(term, term.value)):
            return False
        if site.subject in self.priors and site.is_plain and not site.is_tail:
            self.priors[site.subject].append(site)
        elif self._is_on_data(site):
            self._outcome(site).sites.append(site)
        else:
            return False
        return True

    def _take_as_factor(self, term: Term) -> bool:
        if site := self._element_of(term):
            self._outcome(site).factors.append(site)
        return bool(site)

    def _take_as_weight(self, term: Term) -> None:
        """A term without parameters counts where it can be the known weight of a branch or a component."""
        if not (
            (site := self._element_of(term)) and site.is_plain and (outcome := self.outcomes.get(site.name))
        ):
            return
        if outcome.factors or site.subject in self.dependence.guards[id(term.statement)]:
            outcome.factors.append(site)

    def _element_of(self, term: Term) -> Site | None:
        """A density in a loop around the term that says to which element of an outcome it belongs."""
        if self._is_like_a_prior(term):
            return None
        counters = {loop.symbol for loop in term.loops}
        for loop in reversed(term.loops):
            sites = (site_of(term, node) for node in walk(loop.body) if isinstance(node, typed.Expression))
            chosen = [s for s in sites if s and self._is_on_data(s) and self._is_chosen_by(s, counters)]
            # A CDF of other data, such as the time of entry to a study, is part of the density beside it.
            dense = {site.subject for site in chosen if not site.is_tail}
            places = {site.place: site for site in chosen if site.subject in dense or not dense}
            behind = self.behind([term])
            found = [site for site in places.values() if site.subject in behind] or [*places.values()]
            if len(found) == 1:
                return found[0]
        return None

    def _find_hidden_outcomes(self, term: Term) -> None:
        """Those whose densities reach the term by way of other variables, as in a hidden Markov model."""
        behind = self.behind([term])
        for node in walk(self.body):
            site = site_of(term, node) if isinstance(node, Call) else None
            if site and not site.is_tail and site.subject in behind and self._is_on_data(site):
                self._outcome(site)

    def _is_chosen_by(self, site: Site, counters: set[typed.Symbol]) -> bool:
        choosers = self.dependence.mentions(indices(site.place))
        unknown = {symbol for symbol in choosers - counters if not symbol.origin.endswith("data")}
        return bool(choosers & counters) and not unknown

    def _is_on_data(self, site: Site) -> bool:
        varies = self.dependence.parameters_behind(self.dependence.mentions([site.outcome]))
        return site.subject.origin.endswith("data") and not varies

    def _touched_by(self, term: Term) -> list[Outcome]:
        behind, outcomes = self.behind([term]), self.outcomes.values()
        if (touched := [each for each in outcomes if each.subject in behind]) or self._is_like_a_prior(term):
            return touched
        # A term with a share for each row, such as the normaliser of a truncation, changes the likelihood.
        is_normaliser = any(called_name(node).endswith("cdf") for node in walk([term.value]))
        read = self.inputs(term) if is_normaliser else self.dependence.mentions([term.value])
        sizes = read | {self._sizes.get(symbol) for symbol in behind}
        return [each for each in outcomes if self._sizes.get(each.subject) in sizes - {None}]

    def _is_like_a_prior(self, term: Term) -> bool:
        """Whether it is a density of something that parameters decide."""
        call, dependence = term.value, self.dependence
        if not isinstance(call, Call) or not called_name(call).endswith(("pdf", "pmf")):
            return False
        return bool(dependence.parameters_behind(dependence.mentions(call.arguments[:1])))

    def _outcome(self, site: Site) -> Outcome:
        return self.outcomes.setdefault(site.name, Outcome(site.name, site.subject))
