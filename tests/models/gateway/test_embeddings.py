"""Embeddings through the gateway: served, metered, priced, and stored once."""

import base64
import random
import struct
from collections import Counter

import pytest

import ipm
from ipm.core.messages import Usage
from ipm.models.meters.prices import price_list
from tests.models.gateway.test_frameworks import PROGRAMS, QUIET, python_for
from tests.support.ladders import calls_of, trials_of
from tests.support.server import error

SIZE = 1536
CORPUS = [f"Passage {number} of the corpus. " * 5 for number in range(50)]


def vector_of(text):
    dice = random.Random(str(text))
    return [dice.randrange(-512, 512) / 1024 for _ in range(SIZE)]


@pytest.fixture
def embedded(bench):
    """The tokens that the server bills, by model. As on a GPU, a text's vector is never quite the same twice."""
    billed = Counter()

    def embed(asked):
        texts = asked.json["input"]
        billed[asked.model] += (tokens := sum(map(len, texts)))
        vectors = [[*vector_of(text)[:-1], billed.total() / 2**30] for text in texts]
        if asked.json.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{SIZE}f", *each)).decode() for each in vectors]
        data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
        return {"object": "list", "data": data[::-1], "model": asked.model, "usage": {"prompt_tokens": tokens}}

    bench.server.posts["/v1/embeddings"] = embed
    return billed


def embedding(given=("one", "two"), **fields):
    def solve(task, context):
        data = context.openai().embeddings.create(model="vectors", input=given, **fields).data
        return str([each.embedding[:3] for each in data])

    return solve


@pytest.mark.parametrize("fields", [{}, {"encoding_format": "float"}])
@pytest.mark.parametrize(("given", "texts"), [("one", ["one"]), (["a", "b"], ["a", "b"]), ([1, 2], [[1, 2]])])
def test_they_come_from_the_model_named_and_have_no_price_but_its_own(bench, embedded, given, texts, fields):
    cost = bench.solve(embedding(given, **fields), price="1,1", params={"seed": 1})["rungs"]["base"]["cost"]
    [trial] = trials_of(bench.out).values()
    assert trial.submissions[0].text == str([vector_of(text)[:3] for text in texts])
    assert (cost["tokens"], cost["usd"], "seed" in bench.server.calls[-1].json) == (embedded["vectors"], None, False)


def test_a_route_prices_them_and_a_cloud_needs_none(bench, embedded):
    summary = bench.solve(embedding(), price="1,1", route=["vectors=openai/theirs"], route_price=["vectors=500,0"])
    assert (summary["rungs"]["base"]["cost"]["usd"], embedded) == (pytest.approx(0.003), {"theirs": 6})
    assert price_list("openai/text-embedding-3-small", None, None).spent(Usage(10**6, 0)) == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"model": "anthropic/mock"}, "--route vectors=PROVIDER/vectors"),
        ({"price": "1,1", "max_usd": 5}, "--route vectors=openai/vectors --route-price vectors=IN,0"),
        ({}, "has no /embeddings for vectors"),
    ],
)
def test_where_they_cannot_be_had_or_budgeted_nothing_is_scored(bench, options, advice):
    with pytest.raises(ipm.InputError, match=advice):
        bench.solve(embedding(), **options)
    assert not trials_of(bench.out)


def test_a_mistake_comes_back_to_the_program(bench):
    bench.server.posts["/v1/embeddings"] = lambda asked: error(400, "Bad `dimensions`.", param="dimensions")
    bodies = [{"model": "vectors", "input": "a", "dimensions": -1}, {"input": "a"}, {"model": "vectors", "input": []}]
    answers = bench.post(*(("/v1/embeddings", body) for body in bodies), retries=0)
    assert [answer.status_code for answer in answers] == [400] * 3 and "dimensions" in answers[0].text


def test_a_corpus_that_every_trial_embeds_is_stored_once_and_replayed(bench, embedded):
    solve = embedding(CORPUS, encoding_format="float")
    bench.solve(solve, tasks=6, k=3)
    once, journal = len(CORPUS) * SIZE * 4 * 4 / 3, (bench.out / "journal.jsonl").read_text()
    assert embedded["vectors"] == 18 * len("".join(CORPUS)) and once < len(journal) < 1.5 * once
    page = (bench.out / "report.html").read_text()
    assert len(page) < once / 2 and CORPUS[0] not in page
    again = bench.solve(solve, k=3, out=bench.folder / "again", reuse=[bench.out])
    assert (again["calls"]["sent"], embedded["vectors"]) == (0, 18 * len("".join(CORPUS)))
    answers = {trial.submissions[0].text for trial in trials_of(bench.folder / "again").values()}
    assert answers == {str([vector_of(text)[:3] for text in CORPUS])}


@pytest.mark.slow
def test_a_langgraph_program_with_embeddings_and_two_models_is_metered_to_the_token(bench, embedded):
    bench.server.reply = lambda asked: (
        "Note 7." if asked.model == "small" else f'{{"answer": {int("7" in asked.texts[0])}}}'
    )
    routes = ["--route", "small=openai/small", "--route-price", "small=2,3"]
    routes += ["--route", "text-embedding-3-small=openai/vectors", "--route-price", "text-embedding-3-small=5,0"]
    program = f"{python_for('frameworks.py')} {PROGRAMS / 'rag.py'}"
    summary = bench.run("--program", program, "--ladder", "base", *routes, tasks=2, **QUIET).json
    assert summary["rungs"]["base"]["quality"]["mean"] == 1
    spent, counted = summary["spent"], bench.server.usage
    assert (spent["tokens_in"], spent["tokens_out"]) == (counted["input"] + embedded["vectors"], counted["output"])
    turns = [asked for asked in bench.server.answered if "ready" not in asked.text]
    rates = {"small": (2, 3), "mock": (1, 1)}
    tokens = [(asked.model, len(asked.text) // 4 + 1, len(bench.server.reply(asked)) // 4 + 1) for asked in turns]
    bill = 5 * embedded["vectors"] + sum(
        rates[model][0] * read + rates[model][1] * said for model, read, said in tokens
    )
    assert summary["rungs"]["base"]["cost"]["usd"] == pytest.approx(bill / 2e6)
    assert Counter(call.model for call in calls_of(bench.out)) == {
        "openai/vectors": 4,
        "openai/small": 2,
        "openai/mock": 2,
    }
    assert bench.ipm("verify", "run", "--suite", "suite", "--json").json["checks"]["accounting"]["status"] == "passed"


def test_a_text_that_is_embedded_alone_is_stored_once_and_its_run_verifies(bench, embedded):
    bench.solve(embedding("one"), tasks=3)
    assert (bench.out / "journal.jsonl").stat().st_size < 2 * SIZE * 4 * 4 / 3
    assert bench.ipm("verify", "run", "--suite", "suite", "--json").json["checks"]["accounting"]["status"] == "passed"


def test_a_model_with_no_price_is_named_where_it_makes_the_dollars_unknown(bench, embedded):
    summary = bench.solve(embedding("one"), price="1,1")
    assert summary["rungs"]["base"]["cost"]["usd"] is None
    assert [each["code"] for each in summary["warnings"] if "openai/vectors" in each["message"]] == ["unpriced"]
