"""`serve`: a run's answers over HTTP."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from fitgap.framework import quiet_imports
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say, show_fields
from fitgap.report.page import render
from fitgap.serving.batcher import Batcher
from fitgap.settings import ServeSettings
from fitgap.training.batches import SMALLEST_BATCH, Outputs

if TYPE_CHECKING:
    from fitgap.serving.server import Server

_WIDEST = 16
_MANY = 2**20  # images, which repay any compilation


def serve(settings: ServeSettings) -> "Server":
    """Start the server, and return it once it is ready to answer."""
    run = SavedRun.open(settings.run)
    with quiet_imports():
        from fitgap.serving.routes import Routes
        from fitgap.serving.server import Server, listen
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(listen(settings.host, settings.port))
        batcher = _batcher(run, settings.data)
        page = render("serve.html", run=run.folder.resolve().name, classes=run.result.classes)
        routes = Routes(batcher, run.framing, run.result.classes, page)
        server = Server(listener, routes, int(settings.max_megabytes * 2**20), batcher.close)
        on_failure.pop_all()
    show_fields([("Page", server.url), ("Upload", f"curl -F file=@photo.jpg {server.url}/predict")])
    if not server.is_private:
        say("Anyone who can reach this address can use the model.", style="yellow")
    return server


def _batcher(run: SavedRun, data: str | None) -> Batcher:
    with quiet_imports():
        from fitgap.jobs.describing import any_familiarity
        from fitgap.serving.answering import answering_model
        from fitgap.serving.prediction import Predictor
    stock, architecture = run.load_model(), run.result.architecture
    model = answering_model(stock, architecture, any_familiarity(run, stock, data))
    # Two widths, so that a lone image does not pay for a whole batch of padding.
    narrow, wide = (Predictor(model, architecture, _MANY, n) for n in (SMALLEST_BATCH, _WIDEST))
    for predictor in (narrow, wide):
        predictor(np.zeros((1, *architecture.image_shape, 3), np.uint8))

    def predict(images: list[np.ndarray]) -> Outputs:
        return (wide if len(images) > wide.width // 2 else narrow)(images)

    return Batcher(predict, wide.width)
