"""Integers as linear forms, so that equal indices are the same value and most index checks can be proved."""

from dataclasses import dataclass

from .values import Const, Counter, Expr, Op


@dataclass(frozen=True, slots=True)
class Linear:
    """`constant` plus the sum of each term times its coefficient."""

    constant: int
    terms: dict[Expr, int]

    @staticmethod
    def of(value: Expr) -> Linear:
        match value:
            case Const(number):
                return Linear(int(number), {})
            case Op("linear", (constant, *pairs)):
                terms = {term: int(factor.low) for factor, term in zip(pairs[::2], pairs[1::2], strict=True)}
                return Linear(int(constant.low), terms)
            case _:
                return Linear(0, {value: 1})

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            if total := _wrap(terms.pop(term, 0) + factor * coefficient):
                terms[term] = total
        return Linear(_wrap(self.constant + factor * other.constant), terms)

    def times(self, factor: int) -> Linear:
        return Linear(0, {}).plus(self, factor)

    def arguments(self) -> tuple[Expr, ...]:
        """Those of the `linear` operation: oldest term first, so that a loop's invariant part is a prefix."""
        ordered = sorted(self.terms, key=lambda term: term.serial)
        return Const(self.constant), *(part for term in ordered for part in (Const(self.terms[term]), term))

    def least(self) -> float:
        """A lower bound, which knows that a loop's counter is below its count."""
        falling = [term for term, factor in self.terms.items() if factor < 0 and isinstance(term, Counter)]
        if falling:
            counter = max(falling, key=lambda term: term.serial)
            room = Linear.of(counter.count).plus(Linear(1, {counter: 1}), -1)
            return self.plus(room, self.terms[counter]).least()
        return self.constant + sum(k * (term.low if k > 0 else term.high) for term, k in self.terms.items())


def difference(a: Expr, b: Expr) -> Linear:
    return Linear.of(a).plus(Linear.of(b), -1)


def _wrap(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63
