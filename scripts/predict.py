"""`fitgap predict`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import PredictSettings


def main(arguments: list[str] | None = None) -> None:
    run(PredictSettings, arguments)


if __name__ == "__main__":
    main()
