"""`fitgap export`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import ExportSettings


def main(arguments: list[str] | None = None) -> None:
    run(ExportSettings, arguments)


if __name__ == "__main__":
    main()
