"""The start of every job that trains: read the data, split it, and say what was found."""

from pathlib import Path

from fitgap.data.audit import take_audit
from fitgap.data.collection import Collection, load_collection
from fitgap.data.splits import Splits, check_splits, make_splits, write_splits
from fitgap.files import write_json
from fitgap.report.data import show_data, show_findings
from fitgap.settings import DataSettings


def prepare_data(
    settings: DataSettings, folder: Path, pool_dev: bool = False
) -> tuple[Collection, Splits]:
    collection = load_collection(settings)
    collection.check_trainable()
    splits = make_splits(collection, settings, pool_dev)
    check_splits(collection, splits)
    audit = take_audit(collection, splits)
    if not (saved := folder / "audit.json").exists():  # a study that carries on keeps its own
        write_splits(folder / "splits.csv", collection, splits)
        write_json(saved, audit)
    show_data(audit)
    show_findings(audit)
    return collection, splits
