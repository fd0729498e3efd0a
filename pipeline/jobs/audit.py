"""`audit`: what is in the data, before any training."""

from fitgap.data.audit import Audit, take_audit
from fitgap.data.collection import load_collection
from fitgap.data.splits import check_splits, make_splits, write_splits
from fitgap.errors import FitgapError
from fitgap.files import write_json
from fitgap.jobs.folder import claim_folder, dated
from fitgap.report.console import say
from fitgap.report.contact_sheet import save_contact_sheet, save_relatives_sheet
from fitgap.report.data import show_audit
from fitgap.settings import AuditSettings


def audit(settings: AuditSettings) -> Audit:
    """Read and split the data, and write and show what was found."""
    with claim_folder(settings, dated("audit")) as folder:
        collection = load_collection(settings)
        splits = make_splits(collection, settings)
        problem = None
        try:
            collection.check_trainable()
            check_splits(collection, splits)
        except FitgapError as error:  # data that cannot be trained on needs its audit most
            problem = str(error)
        found = take_audit(collection, splits, problem)
        write_json(folder / "audit.json", found)
        write_splits(folder / "splits.csv", collection, splits)
        if found.duplicates:
            save_contact_sheet(folder / "duplicates.png", found, collection)
        save_relatives_sheet(folder, found, collection)
    show_audit(found)
    say(f"\nSaved in {folder}: {', '.join(sorted(file.name for file in folder.glob('[!.]*')))}")
    return found
