"""The words of a failed check and of a model's own `print`, the same in both engines."""

import sys
from collections.abc import Sequence

from bmod.grammar.errors import BmodError

from ..ir.statements import Fault, Print


def number(value: float) -> str:
    """The shortest text that is exactly the value, with no point if that is whole."""
    return repr(float(value)).removesuffix(".0")


class Printer:
    """Sends whole lines to standard error, and holds what is said for a fault."""

    def __init__(self) -> None:
        self._line: list[str] = []
        self._said: list[str] = []

    def write(self, statement: Print, value: float) -> None:
        pieces = self._said if statement.for_fault else self._line
        pieces.append(statement.text if statement.value is None else statement.text + number(value))
        if statement.text == "\n":
            sys.stderr.write("".join(self._line))
            self._line.clear()

    def take_said(self) -> str:
        said, self._said = "".join(self._said), []
        return said


def describe[Error: BmodError](
    fault: Fault, values: Sequence[float], printer: Printer, category: type[Error], **named: str
) -> Error:
    message = fault.message.format(*map(number, values), said=printer.take_said(), **named)
    return category(message, fault.span, fault.hint)
