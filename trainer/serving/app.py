"""The routes of `serve`, and their bodies, from which FastAPI checks requests and writes OpenAPI."""

import asyncio
import queue
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, Self

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.requests import ClientDisconnect

from pipeline import limits
from pipeline.files.records import json_line
from pipeline.formats.fields import is_words
from pipeline.linking.linker import TOP
from pipeline.messages.errors import SpangraphError
from pipeline.writers.tagged import output_record
from trainer.report.page import describe_model, fill_page
from trainer.serving.answers import Answerer, Options, link_records
from trainer.serving.batcher import Batcher, Work
from trainer.serving.guards import BodyLimit, KnownHostsOnly
from trainer.settings.schema import Decoding
from trainer.tagging.explanation import Explanation
from trainer.tagging.finder import MentionFinder
from trainer.tagging.prediction import ScoredMention
from trainer.tagging.table import Content, checked_content

Threshold = Annotated[float | None, Query(gt=0, le=1, description="The least score to keep.")]
Top = Annotated[int, Query(ge=1, le=20, description="How many candidates to give for each.")]


class TextRecord(BaseModel):
    """One input: a raw `text`, or the `tokens` of one sentence. Other fields come back with the answer."""

    model_config = ConfigDict(
        extra="allow", json_schema_extra={"examples": [{"text": "IL-2 gene expression"}]}
    )
    text: str | None = None
    tokens: list[str] | list[dict[str, Any]] | None = None  # objects, as Prodigy writes, are only passed on

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        """Return the record, or raise if it has nothing to tag."""
        if self.text is None and not is_words(self.tokens):
            raise ValueError('give "text", or "tokens"')
        return self

    @property
    def content(self) -> str | list[str]:
        """What is tagged: the tokens if there are any, as in `predict`."""
        words: Any = self.tokens
        return words if is_words(words) else self.text or ""


class ExplainRecord(TextRecord):
    """One input to explain, with any `spans` wanted besides its mentions: texts, or starts and ends."""

    spans: list[str | tuple[int, int]] = Field([], max_length=100)  # each takes a pass over the text
    selection: tuple[int, int] | None = Field(
        None, description="A start and an end. The words that it touches take the place of the mentions."
    )


class GivenMention(BaseModel):
    """A mention to link. Its offsets count as in a prediction, and other fields come back."""

    model_config = ConfigDict(extra="allow")
    start: int
    end: int
    type: str
    concept: str | None = None


class LinkRecord(TextRecord):
    """A name to link; or with `entities`, a text whose mentions to link."""

    entities: list[GivenMention] = []

    @model_validator(mode="after")
    def _has_mentions_inside(self) -> Self:
        """Return the record, or raise if a mention is no span of it."""
        length = len(self.content)
        for number, mention in enumerate(self.entities):
            if not 0 <= mention.start < mention.end <= length:
                raise ValueError(f"entity {number} needs a start before its end, both from 0 to {length}")
        return self


class TaggedRecord(TextRecord):
    """An input with the `entities` found in it."""

    entities: list[ScoredMention]


def _contents(records: Sequence[TextRecord]) -> list[Content]:
    """Return each record's content, or raise if one is no valid text, as JSON can spell half a character."""
    return [checked_content(record.content, f"Input {number}") for number, record in enumerate(records)]


def _json(value: Any, status: int = 200, **headers: str) -> Response:
    """Return a response with `value` as the commands would print it."""
    return Response(json_line(value), status, headers, "application/json")


def _describe(request: Request, error: RequestValidationError) -> str:
    """Return one sentence that names the field of a bad request, and what is wrong with it."""
    if "json" not in request.headers.get("content-type", "") and isinstance(error.body, bytes):
        return "body: send JSON, with the header Content-Type: application/json"
    # Of the two shapes that a route takes, only the one that was sent has anything to tell.
    wanted = "list[" if isinstance(error.body, list) else "function-after"
    faults = error.errors()
    fault = next((one for one in faults if str([*one["loc"], ""][1]).startswith(wanted)), faults[0])
    if fault["type"] == "json_invalid":
        return f"body: this is not JSON ({fault['ctx']['error']}, at character {fault['loc'][1]})."
    field = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
    if fault["type"] == "model_attributes_type":
        return f'{field}: give an object, like {{"text": "IL-2 gene"}}'
    return f"{field}: {fault['msg'].removeprefix('Value error, ')}"


async def _refuse(request: Request, error: Exception) -> Response:
    """Return the answer to a bad request, to one that finds the queue full, or to one whose client left."""
    if isinstance(error, ClientDisconnect):
        return Response(status_code=499)  # as nginx logs it; nobody reads this
    if isinstance(error, queue.Full):
        return _json({"detail": "The server's queue is full. Try again."}, 503, **{"retry-after": "1"})
    detail = _describe(request, error) if isinstance(error, RequestValidationError) else str(error)
    return _json({"detail": detail}, 422)


def make_app(finder: MentionFinder, title: str, *, hosts: Sequence[str] = ()) -> FastAPI:
    """Return the application that tags, explains and links with `finder`. Its page is headed `title`.

    Given any `hosts`, it answers only to those, to localhost and to loopback addresses.
    """
    # FastAPI's two pages of docs would load scripts from a network.
    app = FastAPI(title="spangraph", docs_url=None, redoc_url=None)
    app.add_middleware(BodyLimit)
    if hosts:
        app.add_middleware(KnownHostsOnly, hosts=hosts)
    for kind in (RequestValidationError, SpangraphError, queue.Full, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    # A batch is scored on all cores. A second one keeps them busy while Python splits or writes.
    answerer, batcher = Answerer(finder), Batcher(limits.WAITING_REQUESTS, min(2, finder.scorer.n_threads))
    # Requests with the same options get the same work, and so are tagged together.
    tagging = lru_cache(lambda *options: partial(answerer.predict, Options(*options)))
    page = fill_page(__package__, {"title": title} | describe_model(finder))

    async def done(request: Request, work: Work, items: Sequence[Any]) -> list[Any]:
        """Return `work(items)` from the model's threads. If the client leaves first, drop the work."""
        result = asyncio.wrap_future(batcher.submit(work, items, len(await request.body())))
        leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([result, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            result.cancel()
        if result.cancelled():
            raise ClientDisconnect
        return result.result()

    @app.post("/predict", response_model=TaggedRecord | list[TaggedRecord])
    async def predict(
        request: Request,
        body: TextRecord | list[TextRecord],
        decode: Decoding | None = None,
        threshold: Threshold = None,
    ) -> Response:
        """Tag one record, or a list of them, and answer with what `spangraph predict` prints for each."""
        records = body if isinstance(body, list) else [body]
        contents, answers = _contents(records), []
        found = await done(request, tagging(decode, threshold), contents)
        for record, content, entities in zip(records, contents, found, strict=True):
            tagged = {"text" if isinstance(content, str) else "tokens": content, "entities": entities}
            answers.append(output_record(tagged, record.model_dump(exclude_unset=True, exclude={"entities"})))
        return _json(answers if isinstance(body, list) else answers[0])

    @app.post("/explain", response_model=list[Explanation])
    async def explain(
        request: Request, body: ExplainRecord, decode: Decoding | None = None, threshold: Threshold = None
    ) -> Response:
        """Answer with what `spangraph explain --json` prints for one record, as a list."""
        own = partial(
            answerer.explain, Options(decode, threshold), spans=body.spans, selection=body.selection
        )
        [explanations] = await done(request, lambda contents: list(map(own, contents)), _contents([body]))
        return _json(explanations)

    @app.post("/link", response_model=LinkRecord | list[LinkRecord])
    async def link(request: Request, body: LinkRecord | list[LinkRecord], top: Top = TOP) -> Response:
        """Link one record, or a list of them, and answer with what `spangraph link` prints for each."""
        if not finder.linker:
            raise SpangraphError("This model has no concepts to link to. Give add a --dictionary.")
        records = body if isinstance(body, list) else [body]
        fields = (record.model_dump(exclude_unset=True) for record in records)
        inputs = list(zip(_contents(records), fields, strict=True))
        answers = await done(request, partial(link_records, finder.linker, top), inputs)
        return _json(answers if isinstance(body, list) else answers[0])

    @app.head("/health", include_in_schema=False)  # as uptime monitors ask
    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Say that the model is loaded, and which types it knows."""
        return {"status": "ok", "types": finder.scorer.graph.types}

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        """Return the page on which a person tags a text."""
        return HTMLResponse(page)

    return app
