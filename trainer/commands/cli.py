"""`spangraph` and the commands that need a model. They import torch when they run, so `--help` is quick."""

import atexit
import gc
import json
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import click

import trainer
from pipeline import defaults
from pipeline.commands.cli import build_index, check, convert, count, link, neighbors
from pipeline.commands.options import (
    PATH,
    Command,
    encoding_option,
    format_option,
    ray_option,
    skip_bad_option,
    to_option,
)
from pipeline.messages.logs import tracked
from trainer.commands.evidence import add, embed, explain, report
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
from trainer.settings.presets import PRESETS
from trainer.settings.schema import GraphMode, OverlapMode, Settings


@click.command(cls=Command)
@model_option(required=False)
@data_options
@click.option(
    "--gold",
    type=PATH,
    help="In place of a model: the right labels for --predictions, unless those have a gold column.",
)
@click.option(
    "--predictions", type=PATH, multiple=True, help="Any system's output; give two to compare them."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
@tagging_options
def evaluate(
    model: Path | None, gold: Path | None, predictions: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Score a model, or any system's output: exact-match micro precision, recall and F1, with breakdowns."""
    if options["index"] and not model:
        model = checked_index(options["index"])
        options["index"] = None
    reading = {key: options[key] for key in ("format", "encoding", "types", "skip_bad")}
    is_for_a_model = model or any(value for key, value in options.items() if key not in reading)
    if model and not (gold or predictions):
        _, data = chosen_data(model, options)
        scores = trainer.Tagger.load(model, device=options.pop("device")).evaluate(data, **options)
    elif len(predictions) in (1, 2) and not is_for_a_model:
        from trainer.scoring.comparison import compare

        scores = compare(gold, predictions, **reading)
    else:
        raise click.UsageError(
            "Give either --model or --index with its options, or one or two --predictions with their --gold."
        )
    from trainer.scoring.scores import print_scores

    if as_json:
        click.echo(json.dumps(scores, indent=2))
    else:
        print_scores(scores)


@click.command(cls=Command)
@model_or_index
@click.argument(
    "path", nargs=-1, default=("-",), type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option("--whole", is_flag=True, help="Take each file as one text.")
@click.option("--text-column", help="The column or key to tag. [default: tokens or text]")
@format_option(defaults.INPUT_FORMATS)
@encoding_option
@skip_bad_option
@to_option
@click.option("--out", type=PATH, help="A new file; a folder for brat or shards. [default: - for stdout]")
@click.option("--least-certain-first", is_flag=True, help="Sort for review. This holds all texts in memory.")
@click.option(
    "--shards", is_flag=True, help="Tag each file of a folder into its own under --out; a rerun goes on."
)
@ray_option
@tagging_options
def predict(
    model: Path,
    path: tuple[Path, ...],
    to: str | None,
    out: Path | None,
    least_certain_first: bool,
    shards: bool,
    ray: str | None,
    **reading: Any,
) -> None:
    """Tag text, and write one result for each input: by default a JSON line.

    PATH is a text file, or - for stdin (the default), with one text a line; or JSON Lines, CSV, Parquet or a
    corpus in any known format; or a folder, where each other file is one text.
    """
    tagging = {key: reading.pop(key) for key in ("decode", "threshold", "device")}
    if shards or ray:
        if out is None or out == Path("-"):
            raise click.UsageError("Give --out, a folder for the tagged shards.")
        if len(path) > 1:
            raise click.UsageError("Give one PATH, the folder that holds the shards.")
        if least_certain_first:
            raise click.UsageError("Shards keep their order. Leave out --least-certain-first.")
        from trainer.output.shards import tag_shards

        tag_shards(model=model, path=path[0], out=out, to=to, ray=ray, **tagging | reading)
        return
    from pipeline.formats.texts_to_tag import read_inputs
    from pipeline.writers.destination import Destination
    from trainer.output.input_tagger import InputTagger

    destination = Destination.choose(to, out)
    is_pipe = Path("-") in path and (sys.stdin.isatty() or not sys.stdin.buffer.seekable())
    tagger = InputTagger(model, **tagging)
    items: Iterable[Any] = tagger(read_inputs(path, **reading), as_they_come=is_pipe)
    if destination.path and not is_pipe:
        items = click.get_current_context().with_resource(closing(tracked(items, "Texts tagged", None)))
    if least_certain_first:
        items = sorted(items, key=lambda item: item.certainty)
    destination.write(items, tagger.tagset)


@click.command(cls=Command)
@click.option("--index", type=PATH, required=True, help="A folder that build-index wrote.")
@click.option("--out", type=PATH, help="The folder to write. [default: runs/<index name>]")
@click.option(
    "--preset", type=click.Choice(list(PRESETS)), help="[default: by the corpus's size and the device]"
)
@click.option("--config", type=PATH, help="A TOML file of settings, over the preset's.")
@click.option("--encoder", help="A Hugging Face model, by name or folder; or spelling, for none.")
@click.option(
    "--piece-vectors", help='A Hugging Face model, whose input table the spelling encoder reads; "" for none.'
)
@click.option("--word-vectors", metavar="PATH", help="Fixed vectors: GloVe, or word2vec as text or binary.")
@click.option("--teacher", metavar="PATH", help="A stronger model or ensemble, whose probabilities to learn.")
@click.option("--unlabelled", metavar="PATH", help="Raw text, for the teacher or the model itself to label.")
@click.option("--epochs", type=int, help="Passes over the training split. [default: by its size]")
@click.option("--seed", type=int, help="The same seed gives the same model on a CPU.")
@click.option(
    "--seeds", type=click.IntRange(2), help="Train this many seeds, into a folder that tags as one model."
)
@click.option(
    "--folds",
    type=int,
    help="Cross-validate in this many folds, then train on train and dev; 0 trains only once. "
    "[default: 5 for a short run with a small dev split]",
)
@click.option(
    "--graph",
    type=click.Choice(get_args(GraphMode)),
    help="Which graphs to use; span has no entity-entity edges.",
)
@click.option(
    "--overlap", type=click.Choice(get_args(OverlapMode)), help="GNNer's graph of overlapping spans."
)
@click.option(
    "--init-from", metavar="PATH", help="A model to start from, with its settings; types may be new."
)
@click.option(
    "--settings-from", metavar="PATH", help="A model whose settings, threshold and epochs to repeat."
)
@sentences_option
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint in --out.")
@device_option
def train(index: Path, out: Path | None, seeds: int | None, folds: int | None, **options: Any) -> None:
    """Train a model on an index.

    \b
    Which --preset to take (if in doubt, give none):
      fast      to train in minutes or to tag a lot of text; less accurate
      quick     to train sooner than cpu, with a frozen encoder
      cpu       to fine-tune a small encoder
      accurate  on a GPU, or with a larger --encoder of your own
    The others reproduce the two papers.
    """
    from pipeline.index.stored import StoredIndex
    from trainer.training.checkpoints import Interrupted
    from trainer.training.interface import default_out, train_as_asked
    from trainer.training.start import RunRequest

    stored = StoredIndex.open(index)
    flags = {key: options.pop(key) for key in list(options) if hasattr(Settings, key)}
    run = RunRequest(index=stored, out=out or default_out(stored), flags=flags, **options)
    try:
        train_as_asked(run, seeds=seeds, folds=folds)
    except Interrupted as stop:
        click.echo(str(stop), err=True)
        sys.exit(128 + stop.signal_number)


@click.command(cls=Command)
@model_option()
@click.option("--out", type=PATH, required=True, help="The new model's folder.")
@click.option(
    "--int8", is_flag=True, help="Quantize the transformer and LSTMs: faster, and slightly different."
)
@click.option("--slim", is_flag=True, help="Leave out the torch weights and the source sentences.")
@click.option(
    "--texts",
    type=click.Path(exists=True, path_type=Path),
    help="Texts on which the export must agree with the original. [default: the dev split]",
)
@click.option(
    "--min-agreement",
    type=click.FloatRange(0, 100),
    help="The least F1 of its mentions against the original's. [default: 99.5; 97 with --int8]",
)
def export(**options: Any) -> None:
    """Copy a model into ONNX, which starts and tags faster on a CPU, and needs no torch."""
    trainer.export(**options)


@click.command(cls=Command)
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="The new ensemble's folder.")
@device_option
def ensemble(**options: Any) -> None:
    """Join models that have the same types into one, which tags with the mean of their probabilities."""
    trainer.ensemble(**options)


@click.command(cls=Command, context_settings={"show_default": True})
@model_or_index
@click.option("--host", default="127.0.0.1", help="The address to listen on; 0.0.0.0 lets other machines in.")
@click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), help="The port to listen on; 0 takes any free one."
)
@click.option("--allow-host", "allowed_hosts", multiple=True, help="A name that a proxy sends as the Host.")
@device_option
def serve(**options: Any) -> None:
    """Keep a model loaded behind an HTTP port, with a page to try it on."""
    from trainer.serving.server import serve_model

    serve_model(**options)


_WITHOUT_A_MODEL = build_index, check, convert, link, neighbors, count
_WITH_A_MODEL = train, ensemble, evaluate, predict, export, serve, explain, add, report, embed


@click.group(commands=[*_WITHOUT_A_MODEL, *_WITH_A_MODEL])
@click.version_option(package_name="spangraph")
def spangraph() -> None:
    """Nested named-entity recognition with retrieval graphs."""
    # Importing makes many objects and no garbage. Scanning them would take a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
