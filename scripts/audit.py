"""`fitgap audit`. See --help."""

from fitgap.scripts.command_line import run
from fitgap.settings import AuditSettings


def main(arguments: list[str] | None = None) -> None:
    run(AuditSettings, arguments)


if __name__ == "__main__":
    main()
