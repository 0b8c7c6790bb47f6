"""The command line of a script."""

from collections.abc import Sequence
from dataclasses import dataclass

# singa-run.sh adds these. It starts a script once, so singa gets only the first, and starts
# the ranks itself.
_WITH_VALUES = ("-singa_conf", "-singa_job", "-singa_rank", "-host")


@dataclass
class ScriptFlags:
    """What a script's command line says to singa."""

    resume: bool = False
    singa_conf: str | None = None

    @classmethod
    def parse(cls, argv: Sequence[str]) -> "ScriptFlags":
        """`argv` is as sys.argv."""
        if isinstance(argv, str):
            raise TypeError(f"argv is {argv!r}, but must be a list such as sys.argv")
        flags = cls()
        arguments = iter(argv[1:])
        for argument in arguments:
            flag, _, value = argument.replace("--", "-", argument.startswith("--")).partition("=")
            if flag == "-resume" and not value:
                flags.resume = True
            elif flag in _WITH_VALUES and (value := value or next(arguments, "")):
                if flag == "-singa_conf":
                    flags.singa_conf = value
            else:
                raise ValueError(
                    f"argv has {argument!r}, but may have only -resume and -singa_conf FILE"
                )
        return flags
