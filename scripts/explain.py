"""`fitgap explain`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import ExplainSettings


def main(arguments: list[str] | None = None) -> None:
    run(ExplainSettings, arguments)


if __name__ == "__main__":
    main()
