import gzip
import json
import shlex
import socket
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import yaml

from tests.helpers import QUIET, SMALL, as_arguments, cli, metrics, python

pytest.importorskip("wandb")
av, image = pytest.importorskip("av"), pytest.importorskip("matplotlib.image")
KEY = "0123456789" * 4


@pytest.fixture
def stranger(tmp_path):
    """The variables of a user who never logged in, whose W&B host is a loopback port that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        home = {"HOME": str(tmp_path), "NETRC": str(tmp_path / "netrc"), "XDG_CONFIG_HOME": None}
        yield home | {"WANDB_MODE": None, "WANDB_BASE_URL": url}


def media_path(row):
    return row.get("eval/video.path") or row.get("critic/value_map.path")


def run(overrides, variables):
    arguments = as_arguments(QUIET | SMALL["ppo"] | {"wandb.mode": "auto"} | overrides)
    return cli("run", "ppo-pendulum", *arguments, "--out", "my run", **variables)


def test_with_no_credentials_an_offline_run_holds_scalars_maps_and_videos(stranger):
    result = run(
        {"eval.video": True, "eval.video_seconds": 1, "eval.every": 160, "critic.every": 160}, stranger
    )
    assert result.returncode == 0, result.stderr
    (line,) = (line for line in (result.stdout + result.stderr).splitlines() if "wandb" in line.lower())
    assert "offline (no credentials)" in line
    *command, folder = shlex.split(line.partition("later: ")[2])
    assert command == ["wandb", "sync"]

    dump = python("-m", "wandb", "leet", "inspect", "--json", folder)
    records = defaultdict(list)
    for record in map(json.loads, dump.stdout.splitlines()):
        records[record["type"]].append(record.get(record["type"]))

    config = records["run"][0]["config"]["update"]
    assert config == {"_wandb": {}, **yaml.safe_load(Path("my run/recipe.yaml").read_text())}
    assert any((m.get("glob_name"), m.get("step_metric")) == ("*", "step") for m in records["metric"])

    rows = [history["item"] for history in records["history"]]
    scalars = [{k: v for k, v in row.items() if k[0] != "_"} for row in rows if not media_path(row)]
    assert [{"seed": 0, **row} for row in scalars] == metrics("my run")

    media = [(row["step"], Path(folder, "files", media_path(row))) for row in rows if media_path(row)]
    assert [(step, path.suffix) for step, path in media] == [
        (s, x) for s in (160, 240) for x in (".mp4", ".png")
    ]
    with av.open(str(media[-2][1])) as video:
        assert len(list(video.decode(video=0))) == 30
    assert image.imread(media[-1][1]).std() > 0.1


def test_with_credentials_the_run_goes_to_the_server(stranger):
    received = []

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            zipped = self.headers["Content-Encoding"] == "gzip"
            received.append((self.path, gzip.decompress(body) if zipped else body))
            bucket = {"id": "1", "name": "abc", "project": {"name": "rlexp", "entity": {"name": "team"}}}
            reply = {"data": {"upsertBucket": {"bucket": bucket}, "createRunFiles": {"files": []}}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        result = run({}, stranger | {"WANDB_API_KEY": KEY, "WANDB_BASE_URL": url})
        server.shutdown()
    assert result.returncode == 0, result.stderr
    assert f"W&B: {url}/team/rlexp/runs/" in result.stdout
    assert any(path.endswith("file_stream") and b"eval/return" in body for path, body in received)


def test_a_server_that_never_answers_leaves_the_run_offline_and_the_key_unwritten(stranger):
    result = run({}, stranger | {"WANDB_API_KEY": KEY})
    assert result.returncode == 0, result.stderr
    assert "W&B is offline" in result.stdout and KEY not in result.stdout + result.stderr
    assert not [
        path for path in Path("my run").rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_online_by_name_with_no_credentials_is_refused(stranger):
    result = run({"wandb.mode": "online"}, stranger)
    assert result.returncode == 2 and "wandb login" in result.stderr
