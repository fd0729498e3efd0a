"""The `fitgap` command: hands over to the script of the same name."""

import argparse

from fitgap.scripts import audit, compare, explain, export, predict, train, tune

COMMANDS = {
    "train": train.main,
    "compare": compare.main,
    "tune": tune.main,
    "explain": explain.main,
    "audit": audit.main,
    "predict": predict.main,
    "export": export.main,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="fitgap", description="Find and close an overfitting gap."
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see fitgap COMMAND --help")
    chosen = parser.parse_args()
    COMMANDS[chosen.command](chosen.options)
