"""The errors that twin raises on purpose. A message names the cause and the remedy."""

import importlib
from types import ModuleType


class TwinError(Exception):
    """Base of every error that is meant for the user to read."""


class InputError(TwinError, ValueError):
    """A file, flag or setting cannot be used."""


class LimitError(InputError):
    """The input is past one of the stated size limits."""


class SetupError(TwinError):
    """This machine lacks something that the request needs."""


class ChannelError(TwinError):
    """A channel broke its contract."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f'{module} is not installed. In twin\'s folder, run: pip install ".[{extra}]"'
        ) from error
