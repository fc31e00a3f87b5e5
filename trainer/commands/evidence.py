"""The commands that show or change a model's evidence. They import torch when they run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import trainer
from pipeline.commands.cli import dictionary_type_option
from pipeline.commands.options import PATH, Command, column_options, reading_options, skip_bad_option
from pipeline.messages.logs import describe_counts, log, print_entity
from trainer.commands.options import (
    checked_index,
    chosen_data,
    data_options,
    device_option,
    model_option,
    model_or_index,
    sentences_option,
    tagging_options,
)

_OTHER_CONCEPTS = 2
_RULES = {
    "always": "an --always rule",
    "never": "a --never rule",
    "sentence": "the labels that this sentence was added with",
}


def _verdict(span: "trainer.Explanation") -> str:
    """Return the scores of an explained span, or the rule that decided it, as a phrase."""
    score = f"score {span.score:.2f}" if span.predicted else f"as {span.type} {span.score:.2f}"
    nothing = f"no entity {span.no_entity_score:.2f}"
    added = f", {span.correction:+.2f} from added sentences" if span.correction else ""
    if span.rule:
        own = nothing if span.predicted else f"{nothing}, {score}"
        return (
            f"{'' if span.predicted else 'NOT TAGGED '}by {_RULES[span.rule]}; the model alone: {own}{added}"
        )
    plain = f"without the graph {span.score_without_graph:.2f}" if span.neighbors else "no neighbors"
    plain = "by the dictionary" if span.steps else plain
    if span.weighing:
        plain = f"the network alone {span.score_without_dictionary:.2f}, {plain}"
    return f"{score}, {plain}{added}" if span.predicted else f"NOT TAGGED: {nothing}, {score}, {plain}{added}"


def _link_details(span: "trainer.Explanation") -> dict[str, str | None]:
    """Return the lines that say what a span is linked to, and by which name, each under its heading."""
    steps = "; ".join(span.steps)
    if not span.candidates:
        return {"name": span.matched_name, "steps": steps}
    chosen = f"{span.concept} {span.concept_name}, score {span.concept_score or 0:.2f}"
    others = [one for one in span.candidates if one["concept"] != span.concept][:_OTHER_CONCEPTS]
    return {
        "concept": f'{chosen}, by the name "{span.matched_name}"' if span.concept else "none is close enough",
        "steps": steps,
        "read as": "; ".join(f"{short} = {long}" for short, long in (span.abbreviations or {}).items()),
        "next": "; ".join("{concept} {name}, {score:.2f}".format(**one) for one in others),
    }


@click.command(cls=Command)
@model_or_index
@click.argument("text")
@click.option("--span", "spans", multiple=True, help="Words of TEXT to explain even if they are not tagged.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON line for each span.")
@tagging_options
def explain(model: Path, text: str, as_json: bool, device: str | None, **options: Any) -> None:
    """Tag TEXT, and show the training entities that the model attended to for each mention."""
    from pipeline.files.records import json_line
    from trainer.folder.record import RECORD

    explanations = (tagger := trainer.Tagger.load(model, device=device)).explain(text, **options)
    is_index = not (tagger.path / RECORD).exists()
    if not explanations:
        log.info("The model finds no mention here. Ask about some words with --span.")
    for span in explanations:
        if as_json:
            click.echo(json_line(asdict(span)).encode())
            continue
        type_ = span.type if span.predicted else "no entity"
        details = {"weighing": span.weighing} | _link_details(span)
        is_unmatched = is_index and not (span.steps or span.rule)
        verdict = "NOT TAGGED: no name of the dictionary is close enough" if is_unmatched else _verdict(span)
        print_entity(span.text, type_, f"{span.start}:{span.end}, {verdict}", details)
        for neighbor in span.neighbors:
            edge = f"{neighbor.kind} {neighbor.weight:.2f}"
            counts = describe_counts(neighbor.mentions, neighbor.listed)
            why = f"attention {neighbor.attention:.2f}, {edge}, {counts}"
            print_entity(neighbor.text, neighbor.type, why, {"as in": neighbor.example}, indent=4)
        click.echo()


@click.command(cls=Command)
@model_or_index
@click.argument("path", type=PATH, required=False)
@click.option("--out", type=PATH, required=True, help="The new model's folder.")
@click.option(
    "--always", type=PATH, help="Terms, a dictionary or spaCy's patterns, to tag wherever they stand."
)
@click.option("--never", type=PATH, help="Terms never to tag: as the row's type, or with none, at all.")
@click.option("--ignore-case", is_flag=True, help="Match those rules' terms in any letter case.")
@click.option(
    "--dictionary",  # as plain text, since an option of paths would take a PATH after it too
    metavar="PATH",
    multiple=True,
    help="Concepts to link to, in place of any that the model has; repeat it for several files.",
)
@dictionary_type_option
@column_options
@click.option("--remove", is_flag=True, help="Take the given entities, sentences or rules out instead.")
@sentences_option
@reading_options
@skip_bad_option
@device_option
def add(**options: Any) -> None:
    """Give a model more entities, corrected sentences, rules or a dictionary, with no training.

    PATH is a term list (CSV or TSV of text and type), which the model weighs against context; or labelled
    sentences in any known format, which are then tagged as labelled.
    """
    trainer.add(**options)


@click.command(cls=Command)
@model_option(required=False)
@click.option("--out", type=PATH, default="report.html", show_default=True, help="A new file.")
@data_options
@tagging_options
def report(model: Path | None, **options: Any) -> None:
    """Write one HTML page with a model's errors, their evidence, its scores, and suspect training labels."""
    if not model:
        model, options["index"] = checked_index(options["index"]), None
    index = options["index"]
    name, data = chosen_data(model, options)
    from trainer.report.page import write_report

    write_report(folder=model, data=data, name=name, index=index, **options)


@click.command(cls=Command, context_settings={"show_default": True})
@click.option("--index", type=PATH, required=True, help="A folder that build-index wrote.")
@click.option("--out", type=PATH, required=True, help="The new index's folder.")
@click.option("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="A sentence encoder.")
@click.option("--neighbors", type=click.IntRange(1, 1000), default=5, help="How many to link to each entity.")
@device_option
def embed(**options: Any) -> None:
    """Copy an index, and link each of its entities to those nearest in meaning too."""
    from trainer.adding.sentence_encoder import embed_index

    embed_index(**options)
