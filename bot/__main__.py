"""Where `roost` starts."""

import gc


def main() -> None:
    # What is imported lives as long as the process, so looking for garbage in it is wasted time.
    gc.disable()
    from bot import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
