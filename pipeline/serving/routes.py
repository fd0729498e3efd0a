"""What the server answers: its page, plain uploads, and TensorFlow Serving's request."""

import asyncio
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import msgspec
import python_multipart  # noqa: F401  (Starlette would miss it only at the first upload)
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from fitgap.data.decoding import Framing, decode_pixels
from fitgap.serving.batcher import Batcher

MOST_FILES = 256  # in one request


class _Instance(msgspec.Struct):
    b64: bytes


class _ServingRequest(msgspec.Struct):
    signature_name: Literal["encoded"]
    instances: list[_Instance]


class Routes:
    def __init__(
        self, batcher: Batcher, framing: Framing, classes: Sequence[str], page: str
    ) -> None:
        self._batcher, self._framing, self._classes, self._page = batcher, framing, classes, page
        # No more at once than there are cores, since one large photo can take 100 MB.
        self._decoders = ThreadPoolExecutor(os.cpu_count())

    def listed(self) -> list[Route]:
        return [
            Route("/", self._show_page),
            Route("/predict", self._upload, methods=["POST"]),
            Route("/v1/models/{name}:predict", self._as_tensorflow_serving, methods=["POST"]),
        ]

    async def _show_page(self, request: Request) -> Response:
        return HTMLResponse(self._page)

    async def _upload(self, request: Request) -> Response:
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            async with request.form(max_files=MOST_FILES) as form:
                uploads = [each for _, each in form.multi_items() if isinstance(each, UploadFile)]
                files = [(each.filename or "the file", await each.read()) for each in uploads]
        else:
            files = [("the request's body", await request.body())]
        answers = await self._answers(files)
        return JSONResponse({"classes": self._classes, "predictions": answers})

    async def _as_tensorflow_serving(self, request: Request) -> Response:
        try:
            instances = msgspec.json.decode(await request.body(), type=_ServingRequest).instances
        except msgspec.DecodeError as error:
            form = '{"signature_name": "encoded", "instances": [{"b64": "..."}]}'
            raise HTTPException(400, f"{error}. Send {form}.") from error
        answers = await self._answers([(f"instance {n}", x.b64) for n, x in enumerate(instances)])
        shared = ("probabilities", "label", "familiar")
        return JSONResponse({"predictions": [{k: each[k] for k in shared} for each in answers]})

    async def _answers(self, files: list[tuple[str, bytes]]) -> list[dict[str, Any]]:
        if not 0 < len(files) <= MOST_FILES:
            hint = "" if files else " With curl, a file's name follows an @."
            raise HTTPException(
                400, f"Send from 1 to {MOST_FILES} files, not {len(files):,}.{hint}"
            )
        return await asyncio.gather(*(self._answer(*file) for file in files))

    async def _answer(self, name: str, content: bytes) -> dict[str, Any]:
        decoding = self._decoders.submit(decode_pixels, content, self._framing)
        if isinstance(pixels := await asyncio.wrap_future(decoding), str):
            raise HTTPException(400, f"Cannot read {name}: {pixels}.")
        outputs = await asyncio.wrap_future(self._batcher.submit(pixels))
        probabilities = outputs["probabilities"]
        return {
            "label": self._classes[int(probabilities.argmax())],
            "confidence": float(probabilities.max()),
            "familiar": bool(outputs["familiar"]),
            "probabilities": probabilities.tolist(),
        }


async def as_json(request: Request, error: Any) -> Response:
    """Answer a refused request as TensorFlow Serving does."""
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
