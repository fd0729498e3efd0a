"""`fitgap compare`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import CompareSettings


def main(arguments: list[str] | None = None) -> None:
    run(CompareSettings, arguments)


if __name__ == "__main__":
    main()
