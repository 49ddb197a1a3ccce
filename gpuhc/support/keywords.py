"""Naming a keyword in a message, as the user would type it: in Python or in a shell."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

# For the whole process, as a command owns it, so that the messages of its threads agree.
_in_shell = False


def keyword(name: str, value: object = None) -> str:
    """`metric="gower"` or `columns=` in Python; `--metric gower` or `--columns` in a shell."""
    if not _in_shell:
        typed = f'"{value}"' if isinstance(value, str) else "" if value is None else value
        return f"{name}={typed}"
    return shlex.join(option_words(name, True if value is None else value))


def option_words(name: str, value: object) -> list[str]:
    """The arguments that give a keyword this value on the command line."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    option = f"-{flag}" if len(flag) == 1 else f"--{flag}"
    items = value if isinstance(value, list | tuple) else [value]
    return [word for item in items for word in (option, str(item))]


@contextmanager
def shell_spelling() -> Iterator[None]:
    global _in_shell
    earlier, _in_shell = _in_shell, True
    try:
        yield
    finally:
        _in_shell = earlier
