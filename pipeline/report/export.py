"""An ONNX or LiteRT export, in the terminal."""

from fitgap.report.console import show_fields
from fitgap.serving.export_record import CLASSES_FILE, PortableExport


def show_portable_export(export: PortableExport) -> None:
    is_held_out = export.splits != ["train"]
    images = f"{export.count:,} {' and '.join(export.splits)} images"
    accuracy = f"{export.accuracy:.1%} held out, where the run has {export.run_accuracy:.1%}"
    check = (
        f"on {images}: the run's label for {export.agreement:.1%}, "
        f"and its probabilities within {export.error:.1g}"
    )
    show_fields(
        [
            ("Exported", str(export.file)),
            ("Classes", str(export.file.with_name(CLASSES_FILE))),
            ("Size", f"{export.file.stat().st_size / 1e6:,.2f} MB"),
            ("Time", f"{1000 * export.seconds:,.2f} ms for one image, on this machine's CPU"),
            ("Checked", check),
            ("Accuracy", accuracy if is_held_out else "not measured: no image here is held out"),
        ]
    )
