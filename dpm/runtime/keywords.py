"""Keyword arguments as people type them."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable)

# The keywords are named after the command's options, and these spellings mean the same.
_SYNONYMS = {"threads": "jobs", "C": "c", "color": "colour"}


def forgiving(function: Function) -> Function:
    """Accept the synonyms of a function's keywords, and answer a wrong one with the nearest."""
    known = list(inspect.signature(function).parameters)

    @wraps(function)
    def call(*arguments: Any, **given: Any) -> Any:
        keywords = {}
        for name, value in given.items():
            meant = name if name in known else _SYNONYMS.get(name, name)
            if meant not in known:
                nearest = get_close_matches(name.lower(), known, n=1)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"it has {', '.join(known)}"
                raise TypeError(f"{function.__qualname__}() has no keyword {name!r}; {hint}")
            if meant in keywords:
                raise TypeError(f"{function.__qualname__}() got {meant!r} under two names")
            keywords[meant] = value
        return function(*arguments, **keywords)

    return cast(Function, call)
