"""The `fitgap` command: hands over to the script of the same name."""

import argparse
import sys

from fitgap import settings
from fitgap.jobs.saved_settings import job_name
from fitgap.scripts.command_line import run

_JOBS = (
    settings.AuditSettings,
    settings.TrainSettings,
    settings.CompareSettings,
    settings.TuneSettings,
    settings.ReviewSettings,
    settings.ExplainSettings,
    settings.PredictSettings,
    settings.VersusSettings,
    settings.ExportSettings,
    settings.ServeSettings,
)


def main() -> None:
    parser = argparse.ArgumentParser("fitgap", description="Find and close an overfitting gap.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for kind in _JOBS:
        commands.add_parser(job_name(kind), help=kind.__doc__).set_defaults(kind=kind)
    run(parser.parse_args(sys.argv[1:2]).kind, sys.argv[2:])
