"""A real cluster of two nodes on loopback, each with a cache folder that is not the study's."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time

import keras
import numpy as np
import psutil
import pytest

from fitgap.scripts import compare
from support import ROOT, script, tinted

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # which makes Ray bind to loopback
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ.update(RAY_worker_niceness="0")  # or the tests that run beside these starve them
cluster_utils = pytest.importorskip("ray.cluster_utils")

STUDY = "--model mlp --widths 32 --epochs 20 --folds 3 --arms l2,dropout,augment"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    file = tmp_path_factory.mktemp("home") / "set.npz"
    images, labels = tinted(90, tint=15)
    np.savez(file, x=images, y=labels)
    return ["--data", str(file)]


@pytest.fixture(scope="module")
def cluster():
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = cluster_utils.Cluster(True, head_node_args=node | {"include_dashboard": False})
    yield cluster, cluster.add_node(**node)
    cluster.shutdown()


def listening():
    found = set()
    for process in psutil.Process().children(recursive=True):
        try:
            found |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
        except psutil.NoSuchProcess:
            continue
    return found


def test_a_study_survives_a_dead_node_and_equals_the_local_one(cluster, data, tmp_path):
    nodes, second = cluster
    arguments = [*data, *STUDY.split(), "--ray", nodes.address, "--out", tmp_path / "ray"]
    command = [sys.executable, ROOT / "scripts" / "compare.py", *arguments]
    private = {**os.environ, "FITGAP_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=private) as study:
        while study.poll() is None and not (tmp_path / "ray" / "design.json").exists():
            time.sleep(0.01)
        shutil.rmtree(tmp_path / "cache")  # the study has it mapped, and no worker can
        while study.poll() is None and len(list(tmp_path.glob("ray/outcomes/*/repeat*"))) < 6:
            time.sleep(0.01)
        assert listening() <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        nodes.remove_node(second, allow_graceful=False)
        assert study.wait(240) == 0
    compare.main([*data, *STUDY.split(), "--workers", "1", "--out", str(tmp_path / "local")])
    there, here = (json.loads((tmp_path / f / "study.json").read_text()) for f in ("ray", "local"))
    for arm, twin in zip(there["arms"], here["arms"], strict=True):
        assert arm["verdict"] == twin["verdict"]
        assert arm["loss"] == pytest.approx(twin["loss"], abs=1e-4)


def test_a_search_of_a_users_network_runs_on_the_cluster(cluster, data, tmp_path):
    layers = [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(2)]
    keras.Sequential(layers).save(tmp_path / "mine.keras")
    # The workers run in another folder, so that this path means nothing to them.
    search = ["--network", "mine.keras", "--epochs", 3, "--trials", 2, "--folds", 2]
    done = script("tune", *data, *search, "--ray", cluster[0].address, "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(json.loads((tmp_path / "run" / "tune.json").read_text())["candidates"]) == 2


def test_a_machine_outside_the_cluster_is_told_how_to_join(cluster, data, tmp_path):
    no_raylet_here = "import ray; ray._private.services.find_node_ids = set"
    code = f"{no_raylet_here}; from fitgap.scripts.compare import main; main()"
    arguments = [*data, *STUDY.split(), "--ray", cluster[0].address, "--out", tmp_path]
    impatient = {**os.environ, "RAY_gcs_server_request_timeout_seconds": "2"}
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, env=impatient
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert f"ray start --address={cluster[0].address}" in done.stderr


def test_a_dead_address_is_one_quick_error(data, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = script("compare", *data, "--ray", address, "--out", tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("error: No Ray cluster answers")
