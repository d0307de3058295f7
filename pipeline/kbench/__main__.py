"""The entry point. It imports nothing until Ctrl-C can no longer cause a traceback."""

import signal


def start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from kbench.cli.main import main

    main()


if __name__ == "__main__":
    start()
