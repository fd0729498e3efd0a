"""`fitgap tune`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import TuneSettings


def main(arguments: list[str] | None = None) -> None:
    run(TuneSettings, arguments)


if __name__ == "__main__":
    main()
