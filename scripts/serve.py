"""`fitgap serve`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import ServeSettings


def main(arguments: list[str] | None = None) -> None:
    run(ServeSettings, arguments)


if __name__ == "__main__":
    main()
