"""The `mlptrain` command: the standalone program, told which Python can convert Parquet files and workbooks."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "_program")
    os.execve(program, ["mlptrain", *sys.argv[1:]], {**os.environ, "MLPTRAIN_PACKAGE_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
