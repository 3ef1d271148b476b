"""The errors that twin raises on purpose. A message names the cause and the remedy."""

import importlib
from types import ModuleType


class TwinError(Exception):
    """Base of every error that is meant for the user to read.

    Examples:
        >>> try:
        ...     twin.load_scene("missing.obj")
        ... except twin.TwinError as error:
        ...     print(str(error).endswith("missing.obj: no such file."))
        True
    """


class InputError(TwinError, ValueError):
    """A file, flag or setting cannot be used. The command line exits with status 2.

    Examples:
        >>> twin.configure(sites=0)
        Traceback (most recent call last):
        twin.errors.InputError: plan.sites = 0: Input should be greater than or equal to 1
    """


class LimitError(InputError):
    """The input is past one of the stated size limits.

    Examples:
        >>> twin.run(walls={"spacing_m": 1e-4})
        Traceback (most recent call last):
        twin.errors.LimitError: ... candidates are past the limit of 200,000...
    """


class AgentError(InputError):
    """An agent broke its contract.

    Examples:
        >>> twin.check_agent(lambda problem, rng: 7)
        Traceback (most recent call last):
        twin.errors.AgentError: the agent "<lambda>" must return an Answer, not 7.
    """


class SetupError(TwinError):
    """This machine lacks something that the request needs. `twin doctor` says what it has.

    Examples:
        >>> issubclass(twin.SetupError, twin.InputError)
        False
    """


class ChannelError(TwinError):
    """A channel broke its contract.

    Examples:
        >>> twin.check_channel("raytrace")
        Traceback (most recent call last):
        twin.errors.ChannelError: 'raytrace' has no method gain(tx_m, rx_m).
    """


def install_command(extra: str) -> str:
    """What installs an extra's packages, whether twin came from a clone or from a wheel."""
    from importlib.metadata import requires

    listed = (line.partition(";") for line in requires("twin") or ())
    wanted = (name for name, _, marker in listed if f"'{extra}'" in marker.replace('"', "'"))
    return "pip install " + " ".join(f'"{name.strip()}"' for name in wanted)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f"this needs the extra {extra}, which is not installed. Run: {install_command(extra)}"
        ) from error
