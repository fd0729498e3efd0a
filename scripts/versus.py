"""`fitgap versus`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import VersusSettings


def main(arguments: list[str] | None = None) -> None:
    run(VersusSettings, arguments)


if __name__ == "__main__":
    main()
