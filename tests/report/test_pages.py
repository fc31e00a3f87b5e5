"""The report and the page of `serve`, in one browser."""

import json
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline import build_index, limits
from tests.conftest import DEMO, FAST, run, write_jsonl
from tests.serving.running import Gate, send, serving, wait_until
from tests.tagging.test_tagger import TEXT
from trainer import add, train
from trainer.tagging.loader import load_finder

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
MARKUP = "😀 </script><img src=x onerror=alert(1)> <!-- /* data */ & Oslo"
NOTE = "🙂 She has hearing loss, a high fever and a bad cough."
PHONE = {"width": 360, "height": 640}
NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; client_body_temp_path t; proxy_temp_path t;
  fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port};
    location /ner/ {{ proxy_pass http://127.0.0.1:{upstream}/; proxy_set_header Host ner.example; }}
  }}
}}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(has_touch=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def gate(monkeypatch):
    yield (own := Gate(monkeypatch))
    own.opened.set()


@pytest.fixture(scope="module")
def dictionary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dictionary")
    rows = ["Hearing loss", "Fever", "High fever", "Cough", "IL-2", "ירושלים"]
    types = ["sign", "sign", "sign", "sign", "protein", "place"]
    table = "".join(
        f"D{n}\t{name}\t{type_}\n" for n, (name, type_) in enumerate(zip(rows, types, strict=True))
    )
    (folder / "names.tsv").write_text(f"id\tname\ttype\n{table}", encoding="utf-8")
    (folder / "never.txt").write_text("cough\n")
    index = build_index(dictionary=folder / "names.tsv", out=folder / "plain").path
    return add(model=index, never=folder / "never.txt", out=folder / "index").path


@pytest.fixture(scope="module")
def server(dictionary):
    with serving(dictionary) as own:
        yield own


def tag(page, text, port=None):
    if port:
        page.goto(f"http://127.0.0.1:{port}/")
    page.fill("#text", text)
    page.click("#tag")


def open_report(page, out, *options):
    assert run("report", *options, "--out", out).exit_code == 0
    page.goto(out.as_uri())


def range_of(page, words):
    """A handle of the range of the first `words` that lie in one text node of the first drawn text."""
    page.wait_for_selector(".line")
    script = """(words) => {
      const line = document.querySelector(".line");
      const [texts, range] = [document.createTreeWalker(line, NodeFilter.SHOW_TEXT), new Range()];
      while (!texts.nextNode().data.includes(words));
      range.setStart(texts.currentNode, texts.currentNode.data.indexOf(words));
      range.setEnd(texts.currentNode, range.startOffset + words.length);
      return range;
    }"""
    return page.evaluate_handle(script, words)


def box_of(page, words):
    return range_of(page, words).evaluate("(range) => range.getBoundingClientRect().toJSON()")


def fits_the_screen(page):
    return page.evaluate("[document.documentElement, ...document.querySelectorAll('.table')].every((e) => e.scrollWidth <= e.clientWidth)")  # fmt: skip # noqa: E501


def test_a_models_mention_shows_its_threshold_and_its_neighbors(page, model_folder, tagger):
    asked, text = [], f"{MARKUP}. {TEXT}"
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    with serving(model_folder) as own:
        tag(page, text, own.port)
        page.locator(".line > .mention", has_text="City Council").press("Space")
        [council] = [e for e in tagger.explain(text) if e.text == "Lisbon City Council"]
        expect(page.locator("#panel .neighbor")).to_have_count(len(council.neighbors))
    panel, threshold = (
        page.inner_text("#panel"),
        json.loads((model_folder / "model.json").read_text())["threshold"],
    )
    assert council.neighbors[0].example in panel and f"{council.score:.2f}" in panel
    assert f"reaches the threshold of {threshold}" in panel and "Attention is" in panel and "Edge is" in panel
    nearly = {"type": "location", "score": threshold - 0.001}
    assert f"its score of {nearly['score']} is below" in page.evaluate("(found) => reason(found, [])", nearly)
    assert page.inner_text("#result") == text and not page.query_selector("img")
    assert asked == ["", "predict", "explain"]


def test_any_words_are_explained_by_mouse_touch_and_keyboard(page, server):
    tag(page, NOTE, server.port)
    panel, box = page.locator("#panel"), box_of(page, "he ha")
    expect(page.locator("#result .mention").first).to_have_attribute("data-tag", "sign · Hearing loss")
    page.mouse.move(box["left"], box["top"] + 5)
    page.mouse.down()
    page.mouse.move(box["right"], box["top"] + 5)
    page.mouse.up()
    expect(panel.locator("h2")).to_have_text("She has")
    expect(panel).to_contain_text("no name of the dictionary is close enough")

    page.tap("h1")  # a touch screen's handles change only the selection
    range_of(page, "cough").evaluate("(range) => (getSelection().empty(), getSelection().addRange(range))")
    expect(panel).to_contain_text("by a --never rule")

    page.focus("#text")
    for key in [
        "End",
        *["ArrowLeft"] * len(" and a bad cough."),
        *["Shift+ArrowLeft"] * 3,
        "Tab",
        "Tab",
        "Enter",
    ]:
        page.keyboard.press(key)
    expect(panel.locator("h2")).to_have_text("fever")
    expect(panel).to_contain_text("a mention that overlaps it was kept")

    page.evaluate("getSelection().selectAllChildren($('result'))")
    assert page.evaluate("getSelection().toString()").strip() == NOTE
    expect(panel.locator("h2")).to_have_text(NOTE)


def test_each_line_has_its_own_direction(page, server):
    tag(page, "A fever today.\nנסענו אל ירושלים עם IL-2 אתמול.", server.port)
    lefts = [box_of(page, word)["left"] for word in ("נסענו", "ירושלים", "IL-2", "אתמול")]
    assert (
        lefts == sorted(lefts, reverse=True) and box_of(page, "fever")["left"] < box_of(page, "today")["left"]
    )


def test_the_report_keeps_a_texts_lines_and_finds_words_as_they_are_typed(page, dictionary, tmp_path):
    texts = "Note\nנסענו אל יְרוּשָׁלַיִם עם IL-2 אתמול", "Crohn’s “café‑au–lait” hypo\u00adtonia"
    data = write_jsonl(tmp_path / "a", [labelled(texts[0], ("IL-2", "protein", None)), labelled(texts[1])])
    open_report(page, tmp_path / "a.html", "--index", dictionary, "--data", data)
    assert box_of(page, "נסענו")["left"] > box_of(page, "IL-2")["left"] > box_of(page, "אתמול")["left"]
    for search in ("ירושלים", "Crohn's", '"cafe-au-lait" hypotonia'):
        page.fill("#search", search)
        assert page.locator(".sentence").count() == 1


def test_on_a_phone_the_panel_leaves_the_mention_in_view_and_closes(page, server):
    page.set_viewport_size({"width": 360, "height": 300})
    tag(page, f"{NOTE}\n" * 20, server.port)
    page.wait_for_selector("#result .mention")  # `all` does not wait
    for mention in page.locator("#result .mention").all()[-2:]:
        mention.press("Enter")
        expect(page.locator("#panel")).to_contain_text("Step:")
        assert page.evaluate("$('panel').scrollTop") == 0
        box = mention.bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] < page.locator("aside").bounding_box()["y"]
        assert page.evaluate("($('panel').scrollTop = 999, $('panel').scrollTop)") > 0
    page.tap("#close")
    assert page.locator("aside").is_hidden() and fits_the_screen(page)
    mention.tap()
    page.keyboard.press("Escape")
    assert page.locator("aside").is_hidden()


def test_it_waits_gives_up_and_never_shows_an_older_answer(page, server, gate):
    status, result, tasks = page.locator("#status"), page.locator("#result"), server.server_state.tasks
    page.clock.install()
    tag(page, NOTE, server.port)
    expect(result).to_have_text(NOTE)
    tag(page, "HOLD a fever" + " " * 20_000)
    expect(status.locator(".waiting")).to_be_visible()
    expect(result).to_be_empty()
    wait_until(lambda: "HOLD" in gate.words)
    tag(page, "A newer fever")
    expect(result).to_have_text("A newer fever")
    wait_until(lambda: not tasks)  # so the older answer can never come
    tag(page, "HOLD")
    page.clock.fast_forward(21_000)
    expect(status).to_have_text("The server gave no answer in 20 seconds. Try again.")
    expect(result).to_be_empty()


def test_a_full_queue_and_a_stopped_server_get_plain_messages(page, dictionary, gate):
    status = page.locator("#status")
    with serving(dictionary) as own, ExitStack() as stack:
        tag(page, NOTE, own.port)
        page.wait_for_selector("#result .line")
        n_threads = min(2, load_finder(dictionary, None).scorer.n_threads)
        for connect in [gate.hold] * n_threads + [send] * limits.WAITING_REQUESTS:
            stack.enter_context(connect(own.port, "HOLD"))
        wait_until(lambda: len(own.server_state.tasks) == n_threads + limits.WAITING_REQUESTS)
        tag(page, NOTE)
        expect(status).to_have_text("The server is busy. Try again in a moment.")
        stack.close()
        gate.opened.set()
        wait_until(lambda: not own.server_state.tasks)
        tag(page, NOTE)
        page.wait_for_selector("#result .line")
    page.click("#result .mention")
    expect(page.locator("#panel")).to_contain_text("The server cannot be reached.")
    tag(page, "Another text")
    expect(status).to_contain_text("The server cannot be reached.")
    expect(page.locator("#result")).to_be_empty()


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx on PATH")
def test_behind_nginx(page, dictionary, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack:
        with serving(dictionary, "ner.example") as own:
            (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, upstream=own.port))
            command = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            wait_until(is_listening)
            page.goto(f"http://127.0.0.1:{port}/ner/")
            tag(page, NOTE)
            page.click("#result .mention")
            expect(page.locator("#panel strong")).to_have_text("Hearing loss")
        tag(page, NOTE)
        expect(page.locator("#status")).to_contain_text("The proxy cannot reach the server.")
        expect(page.locator("#result")).to_be_empty()


def test_a_models_report(page, model_folder, tagger, tmp_path):
    records, asked = [json.loads(line) for line in (DEMO / "test.jsonl").read_text().splitlines()], []
    labels = [[len(MARKUP) - 4, len(MARKUP), "<b>"]]
    data = write_jsonl(
        tmp_path / "a", [{"text": MARKUP, "entities": labels}, {"text": TEXT, "entities": []}, *records]
    )
    page.on("request", lambda request: asked.append(request.url))
    open_report(page, tmp_path / "a.html", "--model", model_folder, "--data", data)
    assert f"F1 {tagger.evaluate(data)['f1']:.2f}" in page.inner_text("#headline")
    assert page.locator(".line").first.text_content() == MARKUP and page.locator("img, b").count() == 0
    assert page.locator(".line .mention").first.get_attribute("data-tag").startswith("<b> · ")
    page.click("#next")
    assert page.inner_text("#count") == "31–52 of 52"

    page.select_option("#kind", "spurious")
    page.fill("#search", "tagus bridge for")
    assert page.locator(".sentence").count() == 1
    page.locator(".line > .mention", has_text="City Council").press("Enter")
    [council] = [e for e in tagger.explain(TEXT) if e.text == "Lisbon City Council"]
    assert page.locator("#panel circle").count() == 1 + len(council.neighbors) > 1
    assert council.neighbors[0].example in page.inner_text("#panel")

    page.click("text=Scores")
    page.set_viewport_size(PHONE)
    assert page.locator("#scores polyline").count() == 2 and page.locator("#scores table").count() == 5
    assert fits_the_screen(page) and asked == [(tmp_path / "a.html").as_uri()]
    brightness = "(key) => Number(getComputedStyle(document.body)[key].match(/\\d+/)[0])"
    assert page.evaluate(brightness, "backgroundColor") > 200 > 50 > page.evaluate(brightness, "color")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness, "color") > 200 > 50 > page.evaluate(brightness, "backgroundColor")


def labelled(text, *mentions):
    entities = [
        {"start": (start := text.index(words)), "end": start + len(words), "type": type_, "concept": concept}
        for words, type_, concept in mentions
    ]
    return {"text": text, "entities": entities}


def test_the_filters_count_errors_and_follow_the_address(page, dictionary, tmp_path):
    records = [
        labelled(
            "A rash, an itch and TNF.",
            ("rash", "sign", None),
            ("itch", "sign", None),
            ("TNF", "protein", None),
        ),
        labelled("IL-2 gave a fever.", ("IL-2", "sign", None), ("a fever", "sign", None)),
        labelled("Hearing loss, then fever.", ("Hearing loss", "sign", "D3")),
    ]
    open_report(
        page, tmp_path / "a.html", "--index", dictionary, "--data", write_jsonl(tmp_path / "a", records)
    )

    def counts():
        return [
            int(text.partition("(")[2][:-1]) for text in page.locator("#kind option").all_inner_texts()[1:]
        ]

    def state():
        return [
            *(page.input_value(f"#{name}") for name in ("kind", "type", "search")),
            page.inner_text("#errors"),
        ]

    assert counts() == [7, 1, 1, 3, 1, 1]  # any, boundary, type, missed, spurious, concept
    page.select_option("#kind", "missed")
    page.select_option("#type", "protein")
    assert counts() == [2, 0, 1, 1, 0, 0] and state() == ["missed", "protein", "", "1 error in 1 sentence"]
    page.go_back()
    assert state() == ["missed", "", "", "3 errors in 1 sentence"]
    page.select_option("#kind", "")
    for search, n_found in {"at he": 0, "sh,an": 1, "arash": 0, "IL - 2": 1}.items():
        page.fill("#search", search)
        assert page.locator(".sentence").count() == n_found
    page.goto("about:blank")
    page.go_back()
    assert state() == ["", "", "IL - 2", "2 errors in 1 sentence"] and page.locator(".sentence").count() == 1

    page.goto(f"{(tmp_path / 'a.html').as_uri()}#kind=concept&type=none&page=9")
    assert page.locator(".line .mention").first.get_attribute("data-tag") == "sign · Cough · concept"
    page.locator(".line .mention").first.click()
    for words in ("Error (concept): the mention is right", "By the name “Hearing loss”", "Labelled D3"):
        assert words in page.inner_text("#panel")
    page.click("text=Suspect labels")
    assert "no training labels" in page.inner_text("#suspects")


def test_a_suspect_lists_each_mention_with_its_line(page, encoder, tmp_path):
    types = ["protein"] * 4 + ["DNA"] + ["protein"] * 4 + ["DNA"]
    (tmp_path / "a.conll").write_text("".join(f"Day O\n{n} O\nIL2 B-{t}\n\n" for n, t in enumerate(types)))
    more = write_jsonl(
        tmp_path / "b.jsonl", [labelled(f"{n} IL-4", ("IL-4", t, None)) for n, t in enumerate(types)]
    )
    index = build_index(
        train=[tmp_path / "a.conll", more], out=tmp_path / "index", tokenizer=encoder, dev_share=0
    )
    model = train(
        index=index, out=tmp_path / "model", preset="fast", epochs=1, settings=FAST, device="cpu"
    ).path
    open_report(page, tmp_path / "a.html", "--model", model, "--split", "train")
    page.click("text=Suspect labels")
    for words, places in {"IL2": ["a.conll:19", "a.conll:39"], "IL-4": ["b.jsonl:5", "b.jsonl:10"]}.items():
        page.locator("#suspects tr", has_text=words).press("Space")
        assert page.locator("#panel .place").all_inner_texts() == places
        assert page.locator("#panel li .mention").all_inner_texts() == [words, words]

    index.path.rename(tmp_path / "moved")
    open_report(page, tmp_path / "b.html", "--model", model, "--data", more)
    page.click("text=Suspect labels")
    page.click("#suspects td")
    assert "give report --index" in page.inner_text("#panel") and page.locator("#panel li").count() == 1
