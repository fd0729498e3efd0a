"""The start of every job that trains: read the data, split it, and say what was found."""

from pathlib import Path

from fitgap.data.audit import Audit, take_audit
from fitgap.data.collection import Collection, load_collection
from fitgap.data.splits import Splits, check_splits, make_splits, write_splits
from fitgap.errors import FitgapError
from fitgap.files import read_json, write_json
from fitgap.report.data import show_data, show_findings
from fitgap.settings import DataSettings


def prepare_data(settings: DataSettings, folder: Path) -> tuple[Collection, Splits]:
    collection = load_collection(settings)
    collection.check_trainable()
    splits = make_splits(collection, settings)
    check_splits(collection, splits)
    audit = take_audit(collection, splits)
    if not (saved := folder / "audit.json").exists():
        write_splits(folder / "splits.csv", collection, splits)
        write_json(saved, audit)
    elif read_json(saved, Audit).fingerprint != audit.fingerprint:
        raise FitgapError(
            f"The images or labels have changed since {folder} was begun. Choose another --out."
        )
    show_data(audit)
    show_findings(audit)
    return collection, splits
