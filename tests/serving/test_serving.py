"""The routes in this process, and a real server on loopback."""

import json
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from contextlib import ExitStack
from contextvars import copy_context
from unittest.mock import Mock

import httpx
import pytest
from fastapi.testclient import TestClient

from pipeline import SpangraphError, build_index, limits
from tests.conftest import DEMO, refusal, run
from tests.serving.running import Gate, send, serving, wait_until
from trainer import add
from trainer.scorers.network import NetworkScorer
from trainer.scorers.scorer import stop_if_unwanted
from trainer.serving.answers import link_records
from trainer.serving.app import make_app
from trainer.serving.batcher import Batcher
from trainer.tagging.loader import load_finder

TEXT = "🙂 <img src=x onerror=alert(1)> Lisbon City Council met."


@pytest.fixture(scope="module")
def exported(fast_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "served"
    run("export", "--model", fast_folder, "--out", out)
    return out


@pytest.fixture(scope="module")
def client(exported):
    return TestClient(make_app(load_finder(exported, None), "served"))


def test_it_answers_with_what_the_commands_print(client, exported):
    records = [{"id": 7, "text": TEXT}, {"tokens": ["Oslo", "Airport"], "entities": 1}, {"text": ""}]
    records.append({"text": "Oslo", "tokens": [{"text": "Oslo"}]})
    printed = run(
        "predict", "--model", exported, "--threshold", 0.2, stdin="\n".join(map(json.dumps, records))
    )
    expected = list(map(json.loads, printed.stdout.splitlines()))
    assert client.post("/predict?threshold=0.2", json=records).json() == expected
    assert client.post("/predict?threshold=0.2", json=records[0]).json() == expected[0]
    assert any("City Council" in entity["text"] for entity in expected[0]["entities"])
    explained = run("explain", "--model", exported, TEXT, "--span", "met", "--json").stdout.splitlines()
    assert client.post("/explain", json={"text": TEXT, "spans": ["met"]}).json() == list(
        map(json.loads, explained)
    )
    assert client.get("/health").json()["status"] == "ok"
    assert client.head("/health").status_code == 200
    assert client.get("/openapi.json").json()["paths"].keys() == {"/predict", "/explain", "/link", "/health"}


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("/predict", '{"text": 1}', "body.text: "),
        ("/predict", '[{"text": "a"}, {"tokens": ["a", 2]}]', "body.1.tokens.1: "),
        ("/predict", '{"txt": "a"}', 'body: give "text"'),
        ("/predict", '{"text": "a"', "body: this is not JSON"),
        ("/predict", "", "body: "),
        ("/predict", '{"text": "\\ud800"}', "text"),
        ("/predict?threshold=2", '{"text": "a"}', "query.threshold: "),
        ("/explain", '{"text": "a", "spans": "a"}', "body.spans: "),
        ("/explain", '{"text": "a", "spans": ["b"]}', "'b' is not in the text"),
        ("/explain", '{"text": "a  b", "selection": [1, 3]}', "The selection holds no word"),
        ("/explain", '{"text": "It rained. We left.", "selection": [4, 12]}', "The selection crosses"),
        ("/link", '{"text": "a"}', "no concepts"),
        ("/link", '{"text": "a", "entities": [{"start": 0, "end": 2, "type": "x"}]}', "body: entity 0 needs"),
        ("/link", '[{"text": "a", "entities": [{"start": 0, "end": 1}]}]', "body.0.entities.0.type: "),
        ("/link", '["a"]', 'body.0: give an object, like {"text"'),
        ("/predict", '"a"', 'body: give an object, like {"text"'),
        ("/link?top=0", '{"text": "a"}', "query.top: "),
    ],
)
def test_a_bad_request_is_told_its_field(client, route, body, named):
    answer = client.post(route, content=body, headers={"content-type": "application/json"})
    assert answer.status_code == 422
    assert named in answer.json()["detail"]


def test_a_body_past_the_limit_is_refused_even_without_a_length(client):
    assert client.post("/predict", json={"text": "a" * limits.REQUEST_BYTES}).status_code == 413
    assert client.post("/predict", content=iter([b" " * 600_000] * 2)).status_code == 413


@pytest.fixture
def scored_words(monkeypatch):
    """The number of words of each batch that a network scores."""
    counts, score = [], NetworkScorer._score_batch

    def counted(scorer, words, stretches, *rest):
        counts.append(stretches[:, 2].sum())
        return score(scorer, words, stretches, *rest)

    monkeypatch.setattr(NetworkScorer, "_score_batch", counted)
    return counts


def test_a_selection_in_a_long_text_is_explained_alike_from_its_own_section(client, scored_words):
    text = " ".join(json.loads(line)["text"] for line in (DEMO / "train.jsonl").read_text().splitlines())
    expected = client.post("/explain", json={"text": f"{text} "}).json()[-3]
    client.post("/predict", json={"text": text})
    n_words = sum(scored_words) // 3
    scored_words.clear()
    selection = [expected["start"] + 1, expected["end"] - 1]
    [found] = client.post("/explain", json={"text": text, "selection": selection}).json()
    assert sum(scored_words) < n_words / 3
    assert [one["text"] for one in found.pop("neighbors")] == [
        one["text"] for one in expected.pop("neighbors")
    ]
    assert found == {key: pytest.approx(value, abs=1e-5) for key, value in expected.items()}


def test_a_neighbor_is_named_as_its_source_writes_it_even_with_no_sentences(fast_folder, tmp_path):
    (tmp_path / "terms.csv").write_text("Oslo-West/Nord,location\n")
    tagger = add(model=fast_folder, path=tmp_path / "terms.csv", out=tmp_path / "a", source_sentences=False)
    client = TestClient(make_app(load_finder(tagger.path, "cpu"), "a"))
    [found] = client.post("/explain", json={"text": "To Oslo-West/Nord", "selection": [3, 17]}).json()
    assert ("Oslo - West / Nord", "Oslo-West/Nord") in [(n["text"], n["written"]) for n in found["neighbors"]]


def test_link_answers_with_what_the_command_prints(tmp_path):
    (tmp_path / "a.tsv").write_text("id\tname\nD1\tWilson disease\nD2\tHearing loss\nD3\tFever\n")
    index = build_index(dictionary=tmp_path / "a.tsv", out=tmp_path / "index").path
    names = [{"id": 1, "text": "fevers"}, {"text": "zzz"}]
    mention = {"start": 0, "end": 2, "type": "Disease", "concept": "D9", "by": "me"}
    texts = [
        {"doc": "a", "text": "Wilson disease (WD)", "entities": []},
        {"doc": "a", "text": "WD is rare.", "entities": [mention]},
        {"tokens": ["hearing", "loss"], "entities": [{"start": 0, "end": 2, "type": "Disease"}]},
    ]
    printed = [
        json.loads(line)
        for records in (names, texts)
        for line in run(
            "link", "--index", index, "--top", 2, "-", stdin="\n".join(map(json.dumps, records))
        ).stdout.splitlines()
    ]
    client = TestClient(make_app(load_finder(index, None), "index"))
    assert client.post("/link?top=2", json=names + texts).json() == printed
    assert client.post("/link", json=names[0]).json()["concept"] == "D3"
    assert printed[3]["entities"][0]["concept"] == "D1"


@pytest.mark.parametrize("fields", [{}, {"entities": [{"start": 0, "end": 1, "type": "Disease"}]}])
def test_linking_stops_once_its_client_has_left(fields):
    linker, context = Mock(), copy_context()
    link = Mock(as_record=dict, candidates=[])
    linker.link_names.side_effect = linker.link_text.side_effect = lambda own, *_: [link] * len(own)
    context.run(stop_if_unwanted.set, Mock(side_effect=[None, CancelledError]))
    with pytest.raises(CancelledError):
        context.run(link_records, linker, 1, [("a", {"text": "a"} | fields)] * 5000)
    [call] = linker.method_calls
    assert len(call.args[0]) <= 1000


def test_clients_that_ask_again_soon_gather_into_one_batch(monkeypatch):
    monkeypatch.setattr("trainer.serving.batcher._GATHERING_SECONDS", 30)
    batcher, sizes, may_go = Batcher(9, 1), [], threading.Event()

    def work(items):
        sizes.append(len(items))
        assert may_go.wait(30)
        return items

    batcher.submit(work, [0], 1)
    wait_until(lambda: sizes)
    answers = [batcher.submit(work, [n], 1) for n in range(6)]
    may_go.set()
    answers[-1].result(30)
    for n in range(6):
        time.sleep(0.02)
        answers[n] = batcher.submit(work, [n], 1)
    answers[0].result(10)
    assert sizes[:2] == [1, 6] and sizes[2] >= 3


def test_waiting_requests_are_tagged_together_and_a_bad_one_fails_alone():
    batcher, calls, may_go = Batcher(5, 1), [], threading.Event()

    def upper(texts):
        calls.append(texts)
        assert may_go.wait(30)
        if "bad" in texts:
            raise SpangraphError("bad")
        return list(map(str.upper, texts))

    def other(texts):
        return upper(texts)

    first = batcher.submit(upper, ["a"], 1)
    wait_until(lambda: calls)
    later = [batcher.submit(*own, 1) for own in [(upper, ["b", "c"]), (other, ["d"]), (upper, ["e"])]]
    bad, gone = batcher.submit(other, ["bad"], 1), batcher.submit(upper, ["gone"], 1)
    with pytest.raises(queue.Full):
        batcher.submit(upper, ["f"], 1)
    gone.cancel()
    later.append(batcher.submit(upper, ["f"], 1))
    may_go.set()
    assert [future.result(30) for future in (first, *later)] == [["A"], ["B", "C"], ["D"], ["E"], ["F"]]
    assert isinstance(bad.exception(30), SpangraphError)
    assert calls[:3] == [["a"], ["b", "c", "e", "f"], ["d", "bad"]]


@pytest.fixture(scope="module")
def threaded(exported):
    with serving(exported, "NER.example:8443") as own:
        yield own


@pytest.fixture
def gate(monkeypatch):
    yield (own := Gate(monkeypatch))
    own.opened.set()


def test_a_request_waits_for_no_far_larger_one_and_is_dropped_if_its_client_leaves(
    threaded, gate, scored_words
):
    port, tasks = threaded.port, threaded.server_state.tasks
    with gate.hold(port, "HOLD. " + "It rained in Oslo. " * 50_000):
        with send(port, "gone " * 50_000):
            for text in (TEXT, TEXT * 300):
                with send(port, text) as connection:
                    assert connection.recv(12) == b"HTTP/1.1 200"
            wait_until(lambda: len(tasks) == 2)
        wait_until(lambda: len(tasks) == 1)
    wait_until(lambda: not tasks)
    scored_words.clear()
    gate.opened.set()
    with send(port, "last" + " " * 200_000) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert "gone" not in gate.words and sum(scored_words) < 100_000  # of the first one's 250,000


def test_a_stalled_connection_is_closed_and_one_that_waits_for_the_model_is_not(threaded, gate, monkeypatch):
    monkeypatch.setattr(limits, "STALLED_SECONDS", 0.3)
    head = b"POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9000\r\n\r\n"
    connections = threaded.server_state.connections
    wait_until(lambda: not connections)
    with ExitStack() as stack:
        waiting = stack.enter_context(gate.hold(threaded.port))
        for sent in (b"", head[:20], head + b"{", head):
            trickling = stack.enter_context(socket.create_connection(("127.0.0.1", threaded.port), 30))
            trickling.sendall(sent)
        with pytest.raises(ConnectionError):
            for _ in range(600):
                trickling.sendall(b" ")
                time.sleep(0.05)
        wait_until(lambda: len(connections) == 1)
        gate.opened.set()
        assert waiting.recv(12) == b"HTTP/1.1 200"
        [own] = connections
        own.loop.call_soon_threadsafe(own.transport.write, b" " * 30_000_000)  # an answer that nobody reads
        wait_until(lambda: not connections)


def test_a_host_can_be_allowed(threaded, exported):
    with httpx.Client(base_url=f"http://127.0.0.1:{threaded.port}", trust_env=False) as http:
        hosts = "ner.example", "localhost", "a.ner.example"
        answers = [http.get("/health", headers={"host": host}) for host in hosts]
    assert [answer.status_code for answer in answers] == [200, 200, 400] and "--allow-host" in answers[2].text
    assert "Give one name" in refusal("serve", "--model", exported, "--allow-host", "https://ner.example/")


@pytest.fixture(scope="module")
def server(exported):
    command = [sys.executable, "-m", "spangraph", "serve", "--model", exported, "--port", "0"]
    with subprocess.Popen(command, cwd=DEMO.parent, stderr=subprocess.PIPE, text=True) as process:
        port = next(
            found[1] for line in process.stderr if (found := re.search(r"http://127.0.0.1:(\d+)", line))
        )
        yield process, int(port)
        process.kill()


def test_a_taken_port_and_a_foreign_host_name_are_refused(server, exported):
    assert "Give another --host or --port" in refusal("serve", "--model", exported, "--port", server[1])
    with httpx.Client(base_url=f"http://127.0.0.1:{server[1]}", trust_env=False) as http:
        assert http.get("/health").status_code == 200
        assert http.get("/health", headers={"host": "other.example"}).status_code == 400


@pytest.mark.parametrize("host", ["::1", "0:0:0:0:0:0:0:1", "127.1", "127.0.0.2", "LOCALHOST"])
def test_every_loopback_address_answers_only_to_local_names(exported, host, monkeypatch):
    apps = []
    monkeypatch.setattr("uvicorn.Server.run", lambda server, _: apps.append(server.config.app))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    if "Cannot listen" in run("serve", "--model", exported, "--host", host, "--port", 0).stderr:
        pytest.skip(f"this machine has no {host}")
    own = ["[::1]:8000", "[::1]", "[::ffff:7f00:1]", "127.0.0.1:80", "localhost", "LocalHost.:1"]
    own += [f"[{host}]" if ":" in host else host]
    foreign = ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", "[", ""]
    client = TestClient(apps[0])
    answers = {name: client.get("/health", headers={"host": name}).status_code for name in own + foreign}
    assert answers == dict.fromkeys(own, 200) | dict.fromkeys(foreign, 400)


def test_sigterm_finishes_what_was_accepted(server):
    (process, port), body = server, json.dumps({"text": TEXT}).encode()
    head = "POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    head += f"content-length: {len(body)}"
    with socket.create_connection(("127.0.0.1", port), 30) as connection, connection.makefile("rb") as answer:
        connection.sendall(f"{head}\r\nexpect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in answer.readline()
        process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        connection.sendall(body)
        assert b"Lisbon City Council" in answer.read()
    assert process.wait(30) == 0
