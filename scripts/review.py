"""`fitgap review`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import ReviewSettings


def main(arguments: list[str] | None = None) -> None:
    run(ReviewSettings, arguments)


if __name__ == "__main__":
    main()
