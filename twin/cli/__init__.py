"""The command line, which only parses, calls and prints."""

import logging
import sys

from twin.cli.commands import app
from twin.errors import InputError, TwinError


def main() -> None:
    """Exit with 0 on success, 2 for bad input, and 1 for what this machine cannot do."""
    log = logging.getLogger("twin")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    log.propagate = False
    try:
        app(prog_name="twin")
    except (TwinError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print(
            "error: out of memory. Narrow the job with --area, or raise walls.spacing_m.",
            file=sys.stderr,
        )
        sys.exit(1)
