"""Takes a database's password out of the arguments, so that no message can repeat it.

Only a STORE gets it back. A URL that is put in the wrong place is shown with stars.
"""

from collections.abc import Sequence

from engramgate._readable import DATABASE_URL, without_password

_hidden: dict[str, str] = {}


def hide(argument: str) -> str:
    return without_password(argument) if DATABASE_URL.match(argument.strip()) else argument


def hide_all(arguments: Sequence[str]) -> list[str]:
    shown = [*map(hide, arguments)]
    for place, argument in enumerate(arguments):
        while _hidden.setdefault(shown[place], argument) != argument:  # two may look alike
            shown[place] += "*"
    return shown


def restore(argument: str) -> str:
    return _hidden.get(argument, argument)
