"""Where `roost` starts."""

import gc
import sys


def main() -> None:
    # Skip garbage collection while importing: modules live as long as the process does.
    gc.disable()
    from bot import cli

    gc.freeze()
    # At Python's own pace, a turn would stop for several collections.
    gc.set_threshold(20_000)
    gc.enable()
    # Each statement gives up the interpreter, and while a thread parses a long text it must wait
    # this long to get it back. At Python's own 5 ms, an answer would take most of a second.
    sys.setswitchinterval(0.0005)
    cli.main()


if __name__ == "__main__":
    main()
