"""Where `roost` starts."""

import gc


def main() -> None:
    # Skip garbage collection while importing: modules live as long as the process does.
    gc.disable()
    from bot import cli

    gc.freeze()
    # At Python's own pace, a turn would stop for several collections.
    gc.set_threshold(20_000)
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
