"""The matcher, beside a plain reference and on made-up dictionaries of findings, places and chemicals."""

import random
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.linking.concepts import Concept
from pipeline.linking.lexicon import Lexicon
from pipeline.linking.matcher import Matcher
from pipeline.linking.matches import THRESHOLD
from pipeline.linking.queries import Query
from pipeline.text.splitter import WordSplitter
from pipeline.text.words import split_texts

FINDINGS = """Hypoplasia of the nail; Palmar pits; Plantar pits; Renal cyst|Kidney cyst;
    Renal failure|Kidney failure; Renal stone|Kidney stone; Renal agenesis; Microcephaly; Ataxia; Stenosis;
    Skin rash; Preauricular tag; All; Disease; Wilson disease; Crohn's disease; Lyme disease; Fabry disease;
    Pompe disease; Sickle cell disease; Ankylosing spondylitis|AS; Acute lymphoblastic leukemia|ALL;
    Myotonic dystrophy|DM; Diabetes mellitus|DM; Acidosis; Breast cancer; Cancer; Pallor of skin;
    Pallor of hair; Dominant deafness; Factor 7 deficiency; Absent/small thumbs; Tay-Sachs disease"""
PLACES = """Nice; Bath; Reading; York; New York|NYC; The Hague|Den Haag; Ulm; São Paulo; Lake Victoria; USA;
    Saint-Étienne; Austria; Australia; Springfield; Springfield; Walla Walla;
    Paris (Texas); 北京; Москва"""
CHEMICALS = """ethanol; sodium chloride; sodium sulfate; cyclohexane; hexanoic acid; dimethylamine;
    ethyl acetate; 1,2-dichloroethane; 1,1-dichloroethane; 2-chloro-4-nitrophenol; poly(ethylene glycol);
    menthol; (-)-menthol; (+)-menthol; arsenic|As; tin|Sn; β-carotene; DDT; vitamin B12; acetaminophen;
    vitamin A; factor V; Brainal; carbon monoxide|CO; H2O; formaldehyde|for"""
FOODS = """Milk; Egg; Salt; Flour; Fish; Milk chocolate; Section 12; Goods; KRA; Flat feet; Headache;
    Tomato; Cookie; Bay leaf; Knife; Bus; Lens; Child; Sulfate; Fiber; Cane;
    Julie; Intoe; Timber; Roch; Peach"""
TOWNS = ";".join("".join(own).title() for own in product("bcdfg", "aeiou", "lmnrs", "aeiou", "t"))
GENES = (
    "IL2|IL-2; BRCA1; WAS; CAT|catalase; EGFR|epidermal growth factor receptor; tumor necrosis factor alpha"
)


def matcher_of(listing, documents=()):
    names = [concept.strip().split("|") for concept in listing.split(";")]
    return Matcher(Lexicon.collect([Concept(str(n), own) for n, own in enumerate(names)], documents))


MATCHERS = {"findings": FINDINGS, "places": PLACES, "chemicals": CHEMICALS, "genes": GENES, "foods": FOODS}


@pytest.fixture(scope="module")
def matchers():
    return {key: matcher_of(listing) for key, listing in MATCHERS.items()}


def tagged(matcher, text):
    """Each longest match as its text, followed by > and its concept's main name where that differs."""
    split = split_texts([text], WordSplitter())
    matches = matcher.match(split.words).longest(THRESHOLD)
    matches = matches.take(matches.probabilities >= THRESHOLD)
    names = [*matcher.lexicon.concepts["name"].to_pylist(), "?"]
    rows = zip(*split.characters_of(matches.spans), matches.concepts, strict=True)
    pairs = [(text[start:end], names[concept]) for start, end, concept in rows]
    return "; ".join(own if own.lower() == name.lower() else f"{own} > {name}" for own, name in pairs)


CASES = {
    "findings": {
        "Hypoplastic nails were seen.": "Hypoplastic nails > Hypoplasia of the nail",
        "It has nail hypoplasia.": "nail hypoplasia > Hypoplasia of the nail",
        "Skin rashes and stenoses.": "Skin rashes > Skin rash; stenoses > Stenosis",
        "An ataxic child, and an acid.": "ataxic > Ataxia",
        "With agenesis of the kidney.": "agenesis of the kidney > Renal agenesis",
        "Recessive deafness, factor 8 deficiency.": "",
        "Factor VII deficiency": "Factor VII deficiency > Factor 7 deficiency",
        "It has microcepahly, not macrocephaly or ataxya.": "microcepahly > Microcephaly",
        "With palmar and plantar pits.": "palmar and plantar pits > Palmar pits",
        "A pallor of skin or hair.": "pallor of skin or hair > Pallor of hair",
        "A pre-auricular tag.": "pre-auricular tag > Preauricular tag",
        "Crohn disease and Wilson’s disease": (
            "Crohn disease > Crohn's disease; Wilson’s disease > Wilson disease"
        ),
        "Of the skin. Rash, renal, cyst.": "",
        "All had the disease, as all do.": "",
        "Smith AS, Jones DM. ALL RIGHTS RESERVED": "",
        "DM is rare. Myotonic dystrophy (DM)": (
            "DM > Myotonic dystrophy; Myotonic dystrophy; DM > Myotonic dystrophy"
        ),
        "In diabetes mellitus (DM).": "diabetes mellitus; DM > Diabetes mellitus",
        "Ankylosing spondylitis and an anxiety score (AS). The AS rose.": "Ankylosing spondylitis",
        "Acute lymphoblastic leukemia is rare. In ALL it is.": (
            "Acute lymphoblastic leukemia; ALL > Acute lymphoblastic leukemia"
        ),
        "In Norrie disease (ND), ND is rare.": "Norrie disease > ?; ND > ?; ND > ?",
        "In bladder cancer (BC).": "bladder cancer > ?; BC > ?",
        "The Society for Cancer (SFC) met.": "Cancer",
        "Small thumbs in Tay-Sachs carriers.": (
            "Small thumbs > Absent/small thumbs; Tay-Sachs > Tay-Sachs disease"
        ),
        "Palmar and/or plantar pits, palmar/plantar pits.": (
            "Palmar and/or plantar pits > Palmar pits; palmar/plantar pits > Palmar pits"
        ),
        "A pallor of facial skin.": "pallor of facial skin > Pallor of skin",
        "With renal stenosis, and a typical ataxia.": "renal stenosis > Stenosis; ataxia",
        "In sickle cell (SC) disease.": "sickle cell (SC) disease > Sickle cell disease",
    },
    "places": {
        "We had a nice bath in Bath, reading of Ulm.": "Bath; Ulm",
        "From New York to The Hague, and the USA.": "New York; The Hague; USA",
        "In Sao Paulo and Saint Etienne": "Sao Paulo > São Paulo; Saint Etienne > Saint-Étienne",
        "In Austria, Australia and Walla Walla, not Walla.": "Austria; Australia; Walla Walla",
        "To Paris.": "Paris > Paris (Texas)",
        "我在北京工作。Это Москва.": "北京; Москва",
    },
    "chemicals": {
        "Methanol, ethanal, sodium chlorite, sodium sulfite, cyclohexene, hexenoic acid, diethylamine.": "",
        "Use 1,1-dichloroethane, not 2,2-dichloroethane or 4-chloro-2-nitrophenol.": "1,1-dichloroethane",
        "Add poly(ethylene glycol) to (-)-menthol or (+)-menthol.": (
            "poly(ethylene glycol); (-)-menthol; (+)-menthol"
        ),
        "As we know, tin, DDT and beta-carotene differ.": "tin; DDT; beta-carotene > β-carotene",
        "Vitamin B-12 and acetaminophin from Denver, CO.": "Vitamin B-12 > vitamin B12",
        "Take acetamniophen.": "acetamniophen > acetaminophen",
        "A vitamin, and the lack of a vitamin, unlike the A vitamin.": "A vitamin > vitamin A",
        "It rose by a factor of 5 in the brain, as factor 5 did.": "factor 5 > factor V",
        "Use H2O for that, not H2O2.": "H2O",
    },
    "genes": {
        "Tumor necrosis factor alpha (TNF-α) rose. So did TNF-α.": (
            "Tumor necrosis factor alpha; TNF-α > tumor necrosis factor alpha; "
            "TNF-α > tumor necrosis factor alpha"
        ),
        "The cat was here. WAS, IL-2 and Brca1 rose.": "WAS; IL-2 > IL2; Brca1",
        "A growth factor, and its receptor.": "",
    },
    "foods": {
        "With tomatoes and cookies.": "tomatoes > Tomato; cookies > Cookie",
        "With bay leaves and knives.": "bay leaves > Bay leaf; knives > Knife",
        "The children took buses, and lenses.": "children > Child; buses > Bus; lenses > Lens",
        "Add sulphates and fibre.": "sulphates > Sulfate; fibre > Fiber",
        "In July he got into a canoe.": "",
        "It has flour, MILK, EGGS, salt.": "flour; MILK; EGGS > Egg; salt",
        "CONTAINS MILK": "MILK",
        "He sold the GOODS.": "GOODS",
        "We used FISH to find KRAS.": "",
        "With salt, MILK, flour.": "salt; MILK; flour",
        "MILK POWDER, for FLAT FEET": "MILK; FLAT FEET",
        "METHODS: FISH was done.": "",
        "The timbre of Roche, with headaches and peaches.": "headaches > Headache; peaches > Peach",
        "See Section 12.5, or Section 12. 5 did.": "Section 12",
    },
}


@pytest.mark.parametrize(("key", "text"), [(key, text) for key, cases in CASES.items() for text in cases])
def test_what_is_meant_is_tagged_and_nothing_else(matchers, key, text):
    assert tagged(matchers[key], text) == CASES[key][text]


def test_two_words_that_changed_places_score_below_an_exact_word(matchers):
    def score(text):
        matches = matchers["foods"].match(split_texts([text], WordSplitter()).words)
        return matches.probabilities[matches.spans.widths.argmax()]

    assert THRESHOLD < score("chocolate milk") < score("milk") < score("milk chocolate")


def test_among_proper_names_a_common_word_and_a_longer_name_get_no_concept():
    towns = matcher_of(f"{TOWNS}; Superior; Than; York; New York City; New York Mills; West New York")
    assert tagged(towns, "It is more superior than New York, or York.") == "New York > ?; York"
    assert tagged(towns, "from new york city to superior") == "new york city; superior"
    assert tagged(towns, "RATHER THAN") == ""


def reference(names, words):
    """Each span that has some name's words in any order, or has them but for "and" and up to three words."""
    found = {}
    for start, end in combinations(range(len(words) + 1), 2):
        own = [word.removesuffix("s") for word in words[start:end]]
        readings = [own] + [
            own[:n] + own[m:]
            for n, word in enumerate(own)
            if n and word == "and"
            for m in range(n + 2, min(n + 5, len(own)))
        ]
        bags = [sorted(word for word in reading if word != "of") for reading in readings]
        if "of" not in (own[0], own[-1]) and (
            concepts := {n for n, name in enumerate(names) if sorted(name) in bags}
        ):
            found[start, end] = concepts
    return found


@pytest.mark.parametrize("seed", range(10))
def test_the_search_finds_what_a_plain_search_does(seed, monkeypatch):
    monkeypatch.setattr("pipeline.linking.matcher._LEAST_PROBABILITY", 0)
    monkeypatch.setattr("pipeline.linking.matcher.with_modifiers", lambda names, text, found, **_: found)
    rng, vocabulary = random.Random(seed), ["amber", "birch", "cider", "delta", "ember", "fjord", "grove"]
    names = [rng.choices(vocabulary, k=rng.randint(1, 4)) for _ in range(25)]
    words = [
        word
        for _ in range(60)
        for word in (rng.choice(vocabulary) + rng.choice(["", "s"]), *rng.choice([[], [], ["of"]]))
    ]
    for _ in range(20):
        words += ["but", rng.choice(vocabulary), "and", "other", rng.choice(vocabulary)]
    matches = matcher_of(";".join(map(" ".join, names))).match(split_texts([words], WordSplitter()).words)
    found = dict(
        zip(zip(matches.spans.starts, matches.spans.ends, strict=True), matches.concepts, strict=True)
    )
    expected = reference(names, words)
    assert found.keys() == expected.keys()
    assert len(found) > 10
    assert all(concept in expected[span] for span, concept in found.items())


def test_concepts_that_share_a_name_are_counted(matchers):
    matches = matchers["places"].match(split_texts(["To Springfield or Ulm."], WordSplitter()).words)
    assert matches.n_concepts.tolist() == [2, 1]


def test_a_word_that_only_ends_names_counts_in_a_list():
    matcher = matcher_of(f"{TOWNS}; asthma; gout; mild depression; reactive depression; agitated depression")
    assert (
        tagged(matcher, "Asthma, depression and gout, but no depression.") == "Asthma; depression > ?; gout"
    )


def test_a_list_of_many_short_places_needs_their_capitals():
    assert tagged(matcher_of(f"{TOWNS}; Split"), "They split, and left for Split.") == "Split"
    assert tagged(matcher_of("Asthma; Gout; Stroke"), "She has gout.") == "gout"


def test_a_capital_at_the_start_of_a_sentence_makes_no_place_of_a_common_word():
    towns = matcher_of(f"{TOWNS}; Most; Normal; Paris")
    assert (
        tagged(towns, "Most left. He said, “Most did.” Paris is big. Normal trains run at normal times.")
        == "Paris"
    )
    assert tagged(towns, "Normal is far from Most.") == "Normal; Most"


def test_only_a_wider_concept_of_an_ontology_counts_inside_a_name():
    names = {"Cold": [], "Sore": [], "Cold sore": ["Sore"]}
    concepts = [Concept(name, [name], is_a=parents) for name, parents in names.items()]
    found = Matcher(Lexicon.collect(concepts)).match(split_texts(["A cold sore."], WordSplitter()).words)
    assert found.concepts[found.probabilities >= THRESHOLD].tolist() == [2, 1]


def test_a_mention_of_training_is_no_name():
    matcher = matcher_of("asthma", [[Query("wheezing", "wheezing", "", "0")]])
    assert tagged(matcher, "asthma and wheezing") == "asthma"


@pytest.mark.parametrize("listing", ["??", "the", "x" * 900, " ".join(["long"] * 100), "1"])
def test_a_dictionary_of_odd_names_tags_no_plain_text(listing):
    assert tagged(matcher_of(listing), "The long text ?? ends (TLT).") == ""


PIECES = ["myotonic dystrophy", "(DM)", "DM", "palmar", "plantar pits", "Wilson", "disease", "and", "of"]
PIECES += ["'s", "The", *"(),.-é\n2"]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join), min_size=1, max_size=4))
def test_a_document_has_the_same_matches_alone_and_among_others(matchers, texts):
    def matches_of(texts):
        split = split_texts(texts, WordSplitter())
        found = matchers["findings"].match(split.words)
        assert (np.diff(found.spans.keys) > 0).all()
        assert (
            split.words.sentences[found.spans.starts] == split.words.sentences[found.spans.ends - 1]
        ).all()
        columns = (
            split.texts_of(found.spans),
            *split.characters_of(found.spans),
            found.concepts,
            found.probabilities,
        )
        return list(zip(*columns, strict=True))

    assert matches_of(texts) == [(n, *row[1:]) for n, text in enumerate(texts) for row in matches_of([text])]
