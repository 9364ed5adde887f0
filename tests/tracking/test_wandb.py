import gzip
import json
import shlex
import socket
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import pytest
import yaml

from tests.helpers import QUIET, SKETCH, SMALL, as_arguments, cli, metrics, python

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
        SKETCH | {"eval.video": True, "eval.video_seconds": 1, "eval.every": 160, "critic.every": 160},
        stranger,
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
    media.sort(key=lambda each: (each[0], each[1].suffix))
    assert "critic.npz" in json.dumps(records["files"]) and Path(folder, "files/critic.npz").exists()
    assert [(step, path.suffix) for step, path in media] == [
        (s, x) for s in (160, 240) for x in (".mp4", ".png")
    ]
    with av.open(str(media[-2][1])) as video:
        assert len(list(video.decode(video=0))) == 30
    assert image.imread(media[-1][1]).std() > 0.1


@contextmanager
def serving(mood):
    """A W&B server that starts runs, and then takes their rows, fails or hangs. Gives its requests too."""
    received, over = [], Event()

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            zipped = self.headers["Content-Encoding"] == "gzip"
            received.append((self.path, gzip.decompress(body) if zipped else body))
            if mood == "hangs" and self.path.endswith("file_stream"):
                return over.wait()
            bucket = {"id": "1", "name": "abc", "project": {"name": "rlexp", "entity": {"name": "team"}}}
            found = {
                "upsertBucket": {"bucket": bucket},
                "createRunFiles": {"files": []},
                "model": {"bucket": None},
            }
            self.send_response(500 if mood == "fails" and self.path.endswith("file_stream") else 200)
            self.end_headers()
            return self.wfile.write(json.dumps({"data": found}).encode())

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        variables = {"WANDB_API_KEY": KEY, "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        if mood != "refuses":
            yield variables, received
        over.set()
        server.shutdown()
    if mood == "refuses":
        yield variables, received


def test_each_seed_is_a_run_on_the_server_and_a_resume_continues_it(stranger):
    with serving("works") as (variables, received):
        result = run({"seeds": 2}, stranger | variables)
        assert result.returncode == 0, result.stderr
        assert f"W&B: {variables['WANDB_BASE_URL']}/team/rlexp/runs/" in result.stdout
        assert any(path.endswith("file_stream") and b"eval/return" in body for path, body in received)
        first = len(received)
        assert cli("resume", "my run", "steps=320", **stranger | variables).returncode == 0

    def started(requests):
        sent = [json.loads(body)["variables"] for _, body in requests if b"mutation UpsertBucket" in body]
        return {
            (each["name"], each["displayName"], each["groupName"]) for each in sent if each.get("groupName")
        }

    ids = json.loads(Path("my run/summary.json").read_text())["wandb_ids"]
    expected = {(ids[seed], f"ppo-pendulum-seed{seed}", "ppo-pendulum") for seed in (0, 1)}
    assert expected <= started(received[:first]) and expected <= started(received[first:])
    assert any(b"RunResumeStatus" in body for _, body in received[first:])


@pytest.mark.parametrize("mood", ["refuses", "fails", "hangs"])
def test_an_outage_neither_stops_training_nor_leaks_the_key(stranger, mood):
    impatient = "import rlexp.tracking.wandb as w, rlexp.cli as c\n"
    impatient += "w.CONNECT_SECONDS = w.UPLOAD_SECONDS = 3; c.main()"
    arguments = as_arguments(QUIET | SMALL["ppo"] | {"wandb.mode": "auto"})
    with serving(mood) as (variables, _):
        result = python(
            "-c", impatient, "run", "ppo-pendulum", *arguments, "--out", "a", **stranger | variables
        )
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert metrics("a")[-1]["step"] == 240 and "wandb sync" in result.stdout + result.stderr
    assert not [path for path in Path("a").rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_server_that_never_answers_leaves_the_run_offline_and_the_key_unwritten(stranger):
    result = run({}, stranger | {"WANDB_API_KEY": KEY})
    assert result.returncode == 0, result.stderr
    assert result.stdout.index("step 240: evaluation") < result.stdout.index("W&B is offline")
    assert "W&B is offline" in result.stdout and KEY not in result.stdout + result.stderr
    assert not [
        path for path in Path("my run").rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_online_by_name_with_no_credentials_is_refused(stranger):
    result = run({"wandb.mode": "online"}, stranger)
    assert result.returncode == 2 and "wandb login" in result.stderr
