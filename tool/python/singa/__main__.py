"""`python -m singa`, and the `singa` command of a wheel: becomes the executable."""

import os
import sys

from singa.program import InputError, own_program


def main() -> None:
    try:
        program = own_program()
    except InputError as error:
        print(f"singa: error: {error}", file=sys.stderr)
        sys.exit(2)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
