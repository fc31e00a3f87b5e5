"""Every way to tag, with an index in place of a model."""

import json
import pickle
from math import exp
from pathlib import Path

import pandas as pd
import pytest
import spacy
from fastapi.testclient import TestClient

from pipeline import SpangraphError, build_index
from tests.conftest import DEMO, refusal, run, write_jsonl
from trainer import Tagger, add
from trainer.commands.cli import predict
from trainer.serving.app import make_app
from trainer.tagging.loader import load_finder

TERMS = {
    "X:1": ("Finding", []),
    "X:2": ("Eye finding", ["X:1"]),
    "X:3": ("Cataract", ["X:2"]),
    "X:4": ("Polar cataract", ["X:3", "X:2"]),
    "X:5": ("Hearing loss", ["X:1"]),
    "X:6": ("Onset", []),
}
TEXT = "At onset, polar cataracts and loss of hearing (LOH). The LOH grew."
FOUND = [("polar cataracts", "X:4"), ("cataracts", "X:3"), ("loss of hearing", "X:5"), *[("LOH", "X:5")] * 2]


@pytest.fixture(scope="module")
def ontology(tmp_path_factory):
    path = tmp_path_factory.mktemp("ontology") / "x.obo"
    stanzas = (
        f"[Term]\nid: {id_}\nname: {name}\n" + "".join(f"is_a: {parent} ! a comment\n" for parent in parents)
        for id_, (name, parents) in TERMS.items()
    )
    path.write_text("\n".join(stanzas))
    assert (
        run(
            "build-index", "--dictionary", path, "--under", "X:2", "X:5", "--out", path.parent / "x"
        ).exit_code
        == 0
    )
    return path.parent / "x"


def found(tagger, text=TEXT, **options):
    return [(one.text, one.concept) for one in tagger.predict([text], **options)[0].entities]


def test_under_keeps_branches_with_their_parents(ontology, tmp_path):
    concepts = pd.read_parquet(ontology / "linker/concepts.parquet")
    assert dict(zip(concepts.concept, map(list, concepts.is_a), strict=True)) == {
        id_: TERMS[id_][1] for id_ in ("X:2", "X:3", "X:4", "X:5")
    }
    with pytest.raises(SpangraphError, match="no concept 'X:9'"):
        build_index(dictionary=ontology.parent / "x.obo", under="X:9", out=tmp_path / "a")


def test_an_ontology_nests_and_a_list_is_flat(ontology, tmp_path):
    tagger = pickle.loads(pickle.dumps(Tagger.load(ontology)))
    assert found(tagger) == FOUND
    assert found(tagger, decode="flat") == FOUND[:1] + FOUND[2:]
    assert found(tagger, threshold=0.99) == []
    (names := tmp_path / "names.csv").write_text("id,name,type\n1,York,city\n2,New York,state\n3,Thames,\n")
    [prediction] = Tagger.load(build_index(dictionary=names, out=tmp_path / "a").path).predict(
        [["New", "York", "Thames"]]
    )
    assert [(m.start, m.end, m.type) for m in prediction.entities] == [(0, 2, "state"), (2, 3, "Entity")]
    with pytest.raises(SpangraphError, match="--under needs the parents"):
        build_index(dictionary=names, under="1", out=tmp_path / "b")


def test_explain_gives_the_name_and_steps_that_add_up_to_the_score(ontology):
    tagger = Tagger.load(ontology)
    explained = tagger.explain(TEXT)
    assert [(one.text, one.concept) for one in explained] == FOUND
    assert [one.score for one in explained] == [one.score for one in tagger.predict([TEXT])[0].entities]
    for one in explained:
        logit = sum(float(step.rpartition("(")[2][:-1]) for step in one.steps)
        assert one.score == pytest.approx(1 / (1 + exp(-logit)), abs=0.02)
    assert (explained[-1].matched_name, explained[-1].abbreviations) == (
        "Hearing loss",
        {"LOH": "loss of hearing"},
    )
    assert "another order" in run("explain", "--index", ontology, TEXT).stdout


@pytest.mark.parametrize("to", next(one.type.choices for one in predict.params if one.name == "to"))
def test_each_format_is_written(ontology, to, tmp_path):
    assert (
        run("predict", "--index", ontology, "--to", to, "--out", tmp_path / "out", stdin=TEXT).exit_code == 0
    )
    files = [path for path in (tmp_path / "out", *tmp_path.glob("out/*")) if path.is_file()]
    assert b"Entity" in b"".join(map(Path.read_bytes, files)) or len(pd.read_parquet(files[0]))


def test_shards_are_tagged_and_rolled_up(ontology, tmp_path):
    (tmp_path / "in").mkdir()
    write_jsonl(tmp_path / "in/a.jsonl", [{"text": TEXT}, {"text": "A cataract."}])
    assert (
        run("predict", "--index", ontology, tmp_path / "in", "--shards", "--out", tmp_path / "out").exit_code
        == 0
    )
    result = run("count", "--to", "jsonl", "--index", ontology, "--roll-up", "X:4", "X:2", tmp_path / "out")
    rows = map(json.loads, result.stdout.splitlines())
    assert [(row["concept"], row["mentions"], row["documents"]) for row in rows] == [
        ("X:2", 3, 2),
        ("X:4", 1, 1),
    ]
    assert "--index" in refusal("count", "--roll-up", "X:2", tmp_path / "out")


def test_a_dictionary_with_no_types_is_scored_on_labels_of_any(ontology, tmp_path):
    labels = [(0, 8, "eye", "X:3"), (10, 22, "ear", "X:3"), (24, 29, "ear", "X:5")]
    entities = [dict(zip(("start", "end", "type", "concept"), label, strict=True)) for label in labels]
    write_jsonl(
        data := tmp_path / "a.jsonl", [{"text": "Cataract, hearing loss, noise.", "entities": entities}]
    )
    scores = json.loads(run("evaluate", "--index", ontology, "--data", data, "--json").stdout)
    assert (scores["f1"], scores["linking"]["from_text"]["f1"]) == pytest.approx((80, 40))
    assert run("report", "--index", ontology, "--data", data, "--out", tmp_path / "a.html").exit_code == 0
    assert '"matched_name":"Hearing loss"' in (tmp_path / "a.html").read_text()


def test_rules_win_over_the_dictionary(ontology, tmp_path):
    (tmp_path / "never.txt").write_text("LOH\ncataracts\n")
    (tmp_path / "always.txt").write_text("hearing\n")
    tagger = add(
        model=ontology, never=tmp_path / "never.txt", always=tmp_path / "always.txt", out=tmp_path / "a"
    )
    assert [text for text, _ in found(tagger)] == ["polar cataracts", "loss of hearing", "hearing"]
    assert found(tagger)[:2] == [FOUND[0], FOUND[2]]
    tagger = add(model=tagger.path, always=tmp_path / "always.txt", remove=True, out=tmp_path / "b")
    assert found(tagger) == [FOUND[0], FOUND[2]]
    with pytest.raises(SpangraphError, match="only --always and --never"):
        add(model=ontology, path=tmp_path / "always.txt", out=tmp_path / "c")


def test_the_server_and_spacy_take_an_index(ontology, tmp_path):
    with TestClient(make_app(load_finder(ontology, None), "x")) as client:
        assert [
            (one["text"], one["concept"])
            for one in client.post("/predict", json={"text": TEXT}).json()["entities"]
        ] == FOUND
        assert client.post("/explain", json={"text": TEXT}).json()[0]["steps"]
    nlp = spacy.blank("en")
    nlp.add_pipe("spangraph", config={"model": str(ontology)})
    nlp.to_disk(tmp_path / "nlp")
    doc = spacy.load(tmp_path / "nlp")(TEXT)
    assert [(span.text, span.kb_id_) for span in doc.spans["sc"]] == FOUND


def test_a_released_index_tags_if_it_has_a_dictionary():
    released = Path(__file__).parents[1] / "released"
    assert found(Tagger.load(released / "v2/index"), "From Lisboa to Oslo Airport.") == [
        ("Lisboa", "Q597"),
        ("Oslo Airport", "Q210111"),
    ]
    assert "no dictionary" in refusal("predict", "--index", released / "v1/index", stdin="Oslo")
    assert "Give either" in refusal("predict", stdin="Oslo")


def test_a_plain_list_of_names_tags_and_is_counted(tmp_path):
    (names := tmp_path / "jobs.txt").write_text("Actor\nEngineer, civil\nHotel manager\n")
    (text := tmp_path / "a.txt").write_text("Two civil engineers met.\n")
    index, tagged = build_index(dictionary=names, out=tmp_path / "jobs").path, tmp_path / "tagged.csv"
    assert run("predict", "--index", index, text, "--out", tagged).exit_code == 0
    assert run("count", tagged, "--out", tmp_path / "counts.csv").exit_code == 0
    assert pd.read_csv(tmp_path / "counts.csv").concept.tolist() == ["Engineer, civil"]


@pytest.mark.parametrize(("line_breaks", "found"), [(None, ["Peanut\nButter"]), ("end", [])])
def test_an_index_with_no_corpus_follows_line_breaks(line_breaks, found, tmp_path):
    index = build_index(dictionary=[("F1", "Peanut butter")], line_breaks=line_breaks, out=tmp_path / "index")
    assert [one.text for one in Tagger.load(index.path).predict(["Peanut\nButter"])[0].entities] == found


def test_explain_says_when_no_name_matches(diseases):
    said = run("explain", "--index", diseases.path, "Add tomatoes", "--span", "tomatoes").stdout
    assert "NOT TAGGED: no name of the dictionary is close enough" in said


@pytest.mark.parametrize(("written", "types"), [("LOCATION", None), ("City", "City=location")])
def test_a_dictionary_takes_the_corpus_types_with_no_warning(written, types, encoder, tmp_path, caplog):
    (tmp_path / "d.csv").write_text(f"id,name,type,Abbreviation\nQ1,Quokka Lagoon,{written},QLG\n")
    files = {"train": DEMO / "train.jsonl", "dictionary": tmp_path / "d.csv"}
    index = build_index(**files, types=types, tokenizer=encoder, out=tmp_path / "index")
    [found] = Tagger.load(index.path).predict(["Quokka Lagoon is called QLG."])
    assert [(one.text, one.type) for one in found.entities] == [
        ("Quokka Lagoon", "location"),
        ("QLG", "location"),
    ]
    assert "--types" not in caplog.text


def test_a_table_with_no_text_is_refused_with_its_headings_and_not_its_title(diseases, tmp_path):
    (tmp_path / "a.csv").write_text("Recipes;;\n;;\nNr;Title;Method\n1;Soup;Add milk\n")
    assert "a.csv:3: found ['Nr', 'Title', 'Method']" in refusal(
        "predict", "--index", diseases.path, tmp_path / "a.csv"
    )
