"""Whether an array with a value for each draw of each row fits in memory."""

from bmod.plugins import OptionError
from bmod.sampling.memory import in_words, room_for


def refuse_too_large(draws: int, width: int) -> None:
    """Each draw has `width` values."""
    if (size := 8 * draws * width) > (room := room_for(size)):
        raise OptionError(
            f"{draws:,} draws of {width:,} values take {in_words(size)}, "
            f"and there is room for {in_words(room)}",
            hint="ask for fewer draws, or fewer rows",
        )
