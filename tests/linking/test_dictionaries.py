"""Dictionary files of each format give the same concepts, and a bad one gives one clear message."""

import pytest

from pipeline.corpus.reader import Reader
from pipeline.linking.concepts import ConceptIds
from pipeline.linking.dictionaries import read_dictionary
from pipeline.messages.errors import InputError

NAMES = {"Q1": ["Oslo", "Christiania", "Tiger's Town"], "Q2": ["Bergen"]}
FILES = {
    "headed.csv": "name,id,synonyms\nOslo,Q1,Christiania;Tiger&apos;s Town\nBergen,Q2,\n",
    "plain.tsv": "Q1\tOslo\t\tChristiania|Tiger's Town\nQ2\tBergen\n",
    "a_row_a_name.csv": "Q1,Oslo\nQ2,Bergen\nQ1,Christiania\nQ1,Tiger's Town\n",
    "pandas.csv": """id,name,aliases\nQ1,Oslo,"['Christiania', ""Tiger's Town""]"\nQ2,Bergen,[]\n""",
    "numpy.csv": """id,name,aliases\nQ1,Oslo,"['Christiania' ""Tiger's Town""]"\nQ2,Bergen,[]\n""",
    "longer.csv": "TownID,TownName\nQ1,Oslo\nQ1,Christiania\nQ1,Tiger's Town\nQ2,Bergen\n",
    "columns.tsv": "town_id\tname\tsymbol\talias_name\nQ1\tOslo\tChristiania\tTiger's Town\nQ2\tBergen\t\t\n",
    "commented.tsv": "# About\n" * 9
    + "# TownName\tParentID\tTownID\tAltTownIDs\tSynonyms\n#\n"
    + "Oslo\tQ9\tQ1\tX:1\tChristiania|Tiger's Town\nBergen\tQ9\tQ2\t\t\n",
    "bars.txt": "X:1|Q1||Oslo|Christiania|Tiger&apos;s Town\nQ2||Bergen\n",
    "a.obo": '[Term]\nid: Q1\nname: Oslo ! a town\nsynonym: "Christiania" EXACT []\n'
    'synonym: "Tiger\'s Town" RELATED []\n\n[Term]\nid: Q2\nname: Bergen\n\n'
    "[Term]\nid: Q3\nname: Gone\nis_obsolete: true\n\n[Typedef]\nid: part_of\nname: part of\n",
    "scispacy.jsonl": '{"concept_id": "Q1", "canonical_name": "Oslo", "aliases": ["Christiania", '
    '"Tiger\'s Town"]}\n{"concept_id": "Q2", "canonical_name": "Bergen", "aliases": []}\n',
}


def read(folder, name, content):
    (folder / name).write_text(content, encoding="utf-8")
    return read_dictionary(Reader(), folder / name)


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_concepts(name, tmp_path):
    assert {concept.id: concept.names for concept in read(tmp_path, name, FILES[name])} == NAMES


LISTED = ["1,2-diol", "N,N-dimethylamine", "Engineer, civil", "TP53", "New York", "IL2 receptor"]


@pytest.mark.parametrize(
    ("name", "start", "line"),
    [
        ("a.txt", "", "{}\n"),
        ("a.txt", "\ufeff# Mine\n", " {} \r\n\r\n"),
        ("a.csv", "", '"{}"\n'),
        ("a.csv", "", '"{}",,\n'),
        ("a.csv", "Name\n", "{}\n"),
        ("a.tsv", "term\ttype\n", "{}\tthing\n"),
    ],
)
def test_a_name_with_no_id_is_its_own(name, start, line, tmp_path):
    concepts = read(tmp_path, name, start + "".join(map(line.format, LISTED)))
    assert [(concept.id, concept.names) for concept in concepts] == [(one, [one]) for one in LISTED]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Q1,Oslo\nBergen\n", "a.csv:2: the row has one cell"),
        ("a.txt", "Q1 Oslo\nQ2 New York\n", "If each line is only a name, add a first row: name"),
        ("a.txt", "Towns\nQ1: Oslo\nQ2: Bergen\n", "a.txt:1: the row has one cell"),
        ("a.txt", "oslo|Oslo\nbergen|Bergen\n", "a.txt:1: the row has one cell"),
        ("a.txt", "OSL Oslo\nBGO Bergen\n", "a.txt:1: the row has one cell"),
        ("a.csv", '"Q1,Oslo"\n"Q2,Bergen"\n', "a.csv:1: the row has one cell"),
        ("a.txt", "Oslo\nBergen\nQ3\tMolde\n", "a.txt:3: the row has several cells"),
        ("a.txt", "Oslo|Christiania\nBergen\nMolde\n", "a.txt:1: the row has several cells"),
        ("a.csv", "Oslo,town\nBergen,town\nMolde,town\n", "a.csv:1: the rows seem to be a name and its type"),
        (
            "a.csv",
            "Club;Country\nArsenal;England\nLeeds United;England\n",
            "a.csv:1: the first column seems to hold names",
        ),
        ("a.csv", ",name\nQ1,Oslo\n", "a.csv:1: found the headings"),
        ("a.csv", "Oslo,Q1\nNew York,Q2\n", "a.csv:1: the ids seem to be in the second column"),
        ("a.csv", "Q1,Oslo\nQ2,a,b,c,d\n", "a.csv:2: the row has too many cells"),
        ("a.csv", "Q1,2,3-diol\n", "a.csv:1: '3-diol' seems to be the rest of the name"),
        ("a.csv", "key,name\nQ1,Oslo\n", "a.csv:1: found the headings"),
        ("a.csv", "id,name\n,Oslo\n", "a.csv:2: the row has no id"),
        ("a.csv", "id,name\n", "holds no concept"),
        ("a.txt", "Q1||Oslo\nQ2|Bergen\n", "a.txt:2: the line has no"),
        ("a.jsonl", '{"id": "Q1", "town": "Oslo"}\n', "a.jsonl:1: .* and no name"),
        ("a.owl", '<?xml version="1.0"?>\n<rdf:RDF/>\n', "a.owl:1: XML, OWL and RDF .* OBO"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_a_folders_notes_are_no_list_of_names(tmp_path):
    (tmp_path / "a.csv").write_text("702,2-propanol\n703,2-butanol\n")
    assert [concept.id for concept in read_dictionary(Reader(), tmp_path / "a.csv")] == ["702", "703"]
    (tmp_path / "notes.txt").write_text("Some alcohols\n")
    with pytest.raises(InputError, match="the row has one cell"):
        read_dictionary(Reader(), tmp_path)


def test_the_log_shows_how_the_columns_were_read(tmp_path, caplog):
    caplog.set_level("INFO", "spangraph")
    read(tmp_path, "a.csv", "id,name,type,nicknames\nQ1,Oslo,town,Tiger Town\n")
    assert "not read: nicknames" in caplog.text and "1 concept, 1 name, 1 type (town)" in caplog.text


def test_ids_that_differ_in_case_are_two_concepts(tmp_path):
    assert len(read(tmp_path, "a.csv", "id,name\nRed_Meat,a comic\nRed_meat,a food\n")) == 2


def test_spellings_of_one_id_name_one_concept():
    ids = ConceptIds([("D1", ["OMIM:7"]), ("HP:1", ()), ("MP:1", ()), ("http://a.org/entity/Q5", ())])
    found = {
        "mesh:D1": [0],
        " 7": [0],
        "http://purl.obolibrary.org/obo/HP_1": [1],
        "MP:1+D1": [2, 0],
        "Q5": [3],
        "GO:1": [],
    }
    assert {written: ids.find_all(written) for written in found} == found


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n,Rome\nQ1,Oslo\nQ3,Rome,Italy\n",
        "Q1||Oslo\nQ2 Rome\nQ1||Oslo\nQ3\n",
        '{"id": "Q1", "name": "Oslo"}\n{"name": "Rome"}\n{"id": "Q1", "name": "Oslo"}\n{"id": "Q3"}\n',
        "[Term]\nid: Q1\nname: Oslo\nsynonym: Christiania\n\n[Term]\nname: Rome\n",
    ],
)
def test_all_bad_places_are_listed_or_skipped(content, tmp_path):
    with pytest.raises(InputError, match="2 places cannot be read"):
        read(tmp_path, "bad.txt", content)
    [concept] = read_dictionary(Reader(skip_bad=True), tmp_path / "bad.txt")
    assert (concept.id, concept.names) == ("Q1", ["Oslo"])


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("name: tin!a comment", ["tin"]),
        (r"name: tin\! can !a comment", ["tin! can"]),
        ('name: tin {source="a!"} ! a comment', ["tin"]),
        ("name: 2-{[a]b}ol", ["2-{[a]b}ol"]),
        ("name: tin \\\ncan", ["tin can"]),
        ('! exact_synonym: "tin" []', []),
        ('synonym: "4,4\',4"-triol" EXACT IUPAC_NAME [IUPAC:]', ["4,4',4\"-triol"]),
        ('synonym: "the "Wow!" sign" RELATED [A:1 "a book"] ! or "b" EXACT', ['the "Wow!" sign']),
        ('synonym: "triol 4"" EXACT []', ['triol 4"']),
        (r'synonym: "a \"tin\" can" [A:1 "a book"]', ['a "tin" can']),
        ('exact_synonym: "2" [3H]tin" []', ['2" [3H]tin']),
        ('synonym: "tin"!a "comment"', ["tin"]),
        ('synonym: "a "tin"! can" EXACT []', ['a "tin"! can']),
        ('synonym: "tin"', ["tin"]),
    ],
)
def test_obo_values_end_where_they_should(line, names, tmp_path):
    [concept] = read(tmp_path, "a.obo", f'[Term]!one\nid: X:1!one\n{line}\nsynonym: "last" EXACT []\n')
    assert (concept.id, concept.names) == ("X:1", [*names, "last"])
