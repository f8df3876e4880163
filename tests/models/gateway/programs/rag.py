"""Retrieval on LangGraph: a small model rewrites the question, and a large one answers from the nearest notes."""

import math
import sys
from typing import TypedDict

from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.graph import START, StateGraph

# Its check of a text's length would download a tokenizer.
embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)
texts = [f"Note {number}." for number in range(20)]
notes = dict(zip(texts, embeddings.embed_documents(texts), strict=True))


class State(TypedDict):
    question: str
    query: str
    found: str
    answer: str


def rewrite(state):
    return {"query": ChatOpenAI(model="small").invoke([("system", "Rewrite."), ("user", state["question"])]).text}


def retrieve(state):
    query = embeddings.embed_query(state["query"])
    return {"found": min(notes, key=lambda text: math.dist(notes[text], query))}


def answer(state):
    chunks = ChatOpenAI(model="large").stream([("system", state["found"]), ("user", state["question"])])
    return {"answer": "".join(chunk.text for chunk in chunks)}


graph = StateGraph(State).add_sequence([rewrite, retrieve, answer]).add_edge(START, "rewrite").compile()
print(graph.invoke({"question": sys.stdin.read()})["answer"])
