"""`fitgap train`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import TrainSettings


def main(arguments: list[str] | None = None) -> None:
    run(TrainSettings, arguments)


if __name__ == "__main__":
    main()
