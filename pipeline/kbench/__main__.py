"""The entry point. It imports nothing until Ctrl-C can no longer cause a traceback."""

import sys


def start() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from kbench.cli.main import main

    main()


if __name__ == "__main__":
    if not sys.flags.safe_path:  # `python -m` looks first in the present folder, a kernel's tree
        del sys.path[0]
    start()
