import unicodedata

import pytest

from pipeline.text.plain_forms import fold, plain_forms, plain_words, uniform


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Alzheimer’s Alzheimerʼs 5′ 4″ “a”", "Alzheimer's Alzheimer's 5' 4\" \"a\""),
        ("IL‑2 IL‐2 Marie–Tooth (−)", "IL-2 IL-2 Marie-Tooth (-)"),
        ("var\xadro\u200bwitis\xa0B", "varrowitis B"),
        ("Sjo\u0308gren ﬁbrosis ＩＬ２ ｶﾞ", "Sjögren fibrosis IL2 ガ"),
        ("مُحَمَّد", "محمد"),
        ("تـلـمـون", "تلمون"),
        ("أحمد إيران آسيا", "احمد ايران اسيا"),
        ("کریم", "كريم"),
        ("ﻣﺼﺮ ﻷ", "مصر لا"),
        ("١٩ ۴۵", "19 45"),
        ("יְרוּשָׁלַיִם צה״ל", 'ירושלים צה"ל'),
    ],
)
def test_typography_is_made_uniform_in_any_normal_form(typed, plain):
    assert {uniform(unicodedata.normalize(form, typed)) for form in ("NFC", "NFD")} == {plain}
    assert fold(typed) == fold(plain)


def test_folding_drops_case_and_optional_accents():
    assert fold("SJÖGREN Łódź İzmir Straße Ca²⁺ Αθήνα Пётр Москва́") == (
        "sjogren lodz izmir strasse ca2+ αθηνα петр москва"
    )


@pytest.mark.parametrize("word", ["दिल", "दाल", "ガン", "бой", "їжак", "ѓон", "ข้าว", "한국", "≠"])
def test_marks_that_make_another_word_stay(word):
    assert fold(unicodedata.normalize("NFD", word)) == uniform(word) == word


def test_a_second_pass_changes_no_character():
    characters = [chr(code) for code in range(0x10000) if not 0xD800 <= code < 0xE000]
    assert [c for c in characters if uniform(uniform(c)) != uniform(c) or fold(fold(c)) != fold(c)] == []


SAME = """cookie/cookies berry/berries tomato/tomatoes canoe/canoes leaf/leaves valve/valves box/boxes
    peach/peaches headache/headaches niche/niches virus/viruses lens/lenses tooth/teeth tooth/TEETH
    children/childrens sulfate/sulphates center/centres fiber/fibre fiber/FIBRE edema/oedema"""
APART = "July/Julie Roch/Roche Peter/Petre timber/timbre cane/canoe into/intoe KRA/KRAS"


@pytest.mark.parametrize("pair", [*SAME.split(), *APART.split()])
def test_the_linker_and_the_matcher_join_the_forms_of_a_word_and_no_others(pair):
    one, other = pair.split("/")
    assert (plain_forms(one).words == plain_forms(other).words) == (pair in SAME.split())
    assert [plain_words(one), plain_words(other)] == [plain_forms(one).words, plain_forms(other).words]
