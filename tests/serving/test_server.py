import base64
import io
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from browser import needs_browser, open_page
from PIL import Image
from playwright.sync_api import expect

import fitgap
from fitgap.serving.batcher import Batcher
from support import needs_tensorflow, tinted

pytestmark = [pytest.mark.both_backends, pytest.mark.usefixtures("blank_charts")]

IMAGES, LABELS = tinted(90, classes=3, tint=60)
CLASSES = np.array(["<i>a</i>", "b", "c"])
SERVING = "/v1/models/cats:predict"


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def post(url, body, **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(url, body, headers), timeout=60) as reply:
            return reply.status, json.load(reply)
    except HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def upload(server, **files):
    head = '--edge\r\nContent-Disposition: form-data; name="file"; filename="{}"\r\n\r\n'
    parts = (head.format(name).encode() + content + b"\r\n" for name, content in files.items())
    kind = {"Content-Type": "multipart/form-data; boundary=edge"}
    return post(f"{server.url}/predict", b"".join(parts) + b"--edge--\r\n", **kind)


def serving_request(*files):
    instances = [{"b64": base64.b64encode(each).decode()} for each in files]
    return json.dumps({"signature_name": "encoded", "instances": instances}).encode()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = {"model": "logistic", "epochs": 20, "learning_rate": 0.02, "augment": "none"}
    return fitgap.train((IMAGES, CLASSES[LABELS]), **options, out=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def server(run):
    with fitgap.serve(run, port=0, max_megabytes=1) as server:
        yield server


def test_32_clients_at_once_each_get_their_own_answers(run, server):
    wanted, order = fitgap.predict(run, IMAGES), np.arange(450) % 90
    with ThreadPoolExecutor(32) as clients:
        replies = list(clients.map(lambda n: post(f"{server.url}/predict", png(IMAGES[n])), order))
    assert {status for status, _ in replies} == {200} and server.url.startswith("http://127.0.0.1:")
    got = [reply["predictions"][0]["probabilities"] for _, reply in replies]
    np.testing.assert_allclose(got, wanted.probabilities[order], atol=1e-5)


def test_an_upload_of_several_files_is_answered_in_order(server):
    _, reply = upload(server, one=png(IMAGES[1]), two=png(IMAGES[2]), dark=png(IMAGES[0] * 0))
    assert [each["label"] for each in reply["predictions"][:2]] == ["b", "c"]
    assert [each["familiar"] for each in reply["predictions"]] == [True, True, False]


@needs_tensorflow
def test_tensorflow_servings_request_gets_the_saved_models_outputs(run, server):
    import tensorflow as tf

    files = [png(each) for each in IMAGES[:2]]
    _, reply = post(server.url + SERVING, serving_request(*files))
    saved = tf.saved_model.load(run.folder / "saved_model")
    theirs = saved.signatures["encoded"](files=files)
    for row, ours in enumerate(reply["predictions"]):
        assert ours.keys() == theirs.keys() and ours["familiar"] == theirs["familiar"][row]
        assert ours["label"] == theirs["label"][row].numpy().decode()
        np.testing.assert_allclose(ours["probabilities"], theirs["probabilities"][row], atol=1e-5)


def test_bad_requests_are_refused_with_the_cause_and_do_no_harm(server):
    good, predict = png(IMAGES[0]), f"{server.url}/predict"
    for (status, said), wanted, cause in (
        (upload(server, fine=good, torn=good[:90]), 400, "Cannot read torn"),
        (upload(server), 400, "not 0"),
        (post(predict, b""), 400, "not an image"),
        (post(predict, b"junk", **{"Content-Type": "multipart/form-data"}), 400, "boundary"),
        (post(predict, b"x", **{"Content-Length": str(2**21)}), 413, "max-megabytes, 1."),
        (post(predict, good, Host="elsewhere.example"), 400, "host"),
        (post(server.url + SERVING, b"{"), 400, "signature_name"),
        (post(server.url + SERVING, serving_request(good, b"?")), 400, "instance 1"),
    ):
        assert status == wanted and cause in said
    assert post(predict, good)[0] == 200


def test_a_failure_of_the_model_reaches_its_request_and_no_later_one():
    batcher = Batcher(lambda images: {"half": np.array([1 / int(each) for each in images])}, 4)
    with pytest.raises(ZeroDivisionError):
        batcher.submit(0).result()
    assert batcher.submit(2).result() == {"half": 0.5}
    batcher.close()


def test_a_port_that_is_taken_is_named(run, server):
    with pytest.raises(fitgap.FitgapError, match="another --host or --port"):
        fitgap.serve(run, port=int(server.url.rpartition(":")[2]))


def test_the_command_serves_until_ctrl_c(run):
    heeding = "import signal as s; s.signal(s.SIGINT, s.default_int_handler)"
    code = f"{heeding}; from fitgap.scripts.serve import main; main()"
    command = [sys.executable, "-c", code, run.folder, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            assert post(job.stdout.readline().split()[1] + "/predict", png(IMAGES[0]))[0] == 200
        finally:
            job.send_signal(signal.SIGINT)
        assert (job.wait(30), job.stderr.read()) == (130, "Interrupted.\n")


@needs_browser
def test_the_page_answers_for_photos_that_are_chosen_or_dropped(server):
    chosen = {"<b>.png": png(IMAGES[0]), "dark.png": png(IMAGES[0] * 0), "notes.txt": b"hello"}
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "d.png", {type: "image/png"}));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    with open_page() as page:
        page.goto(server.url)
        files = [{"name": n, "mimeType": "image/png", "buffer": b} for n, b in chosen.items()]
        page.set_input_files("input", files)
        page.evaluate(drop, [*png(IMAGES[1])])
        page.wait_for_selector("figure:nth-child(4)")
        expect(page.locator("#answers")).not_to_contain_text("…")
        headlines = page.locator("figcaption > b").all_inner_texts()
        assert headlines == ["b", "No answer", "None of these", "<i>a</i>"]
        assert "not an image" in page.inner_text("#answers")
        assert page.locator("img").first.evaluate("i => i.decode().then(() => i.naturalWidth)") == 8
