"""Open MPI's launcher, kept to this machine. As a script it runs RANKS COMMAND..."""

import os
import sys


def mpirun(
    ranks: int, *options: str, btl: str = "vader", network: str = "lo"
) -> list[str]:
    """The start of a command. `btl` is what carries messages between the ranks."""
    return [
        *("mpirun", "-n", str(ranks), "--allow-run-as-root", "--oversubscribe"),
        *("--bind-to", "none", *options),
        *("--mca", "pml", "ob1", "--mca", "btl", f"self,{btl}"),
        *("--mca", "btl_tcp_if_include", network),
        *("--mca", "oob_tcp_if_include", network),
        # Containers often forbid one process to read another's memory.
        *("--mca", "btl_vader_single_copy_mechanism", "none"),
        # Open MPI never frees much of what it allocates.
        *("-x", "LSAN_OPTIONS=detect_leaks=0"),
    ]


if __name__ == "__main__":
    os.execvp("mpirun", [*mpirun(int(sys.argv[1])), *sys.argv[2:]])
