"""The transcripts behind as many of the task grid's cells as a browser can hold with ease."""

import base64
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from typing import Any

import msgspec

from ipm.analysis.ledger import Ledger
from ipm.analysis.released import cap_reached
from ipm.analysis.trial import Trial, TrialKey, key_of
from ipm.core.asking import opening_messages
from ipm.core.messages import Message, ToolCall
from ipm.models.wire import as_object, decode
from ipm.places import without_places
from ipm.report.grid import grid_data
from ipm.scoring.scores import read_scores
from ipm.store.records import CallRecord, ToolRecord, TrialRecord, Unit
from ipm.store.units import Effect
from ipm.tasks.statement import statement, text_of
from ipm.tasks.task import Example, Exhibit
from ipm.tasks.workspace import EndReview, review_name

Json = dict[str, Any]

MOST_TRIALS = 3000
MOST_CHARACTERS = 12_000_000
LONGEST_TEXT = 40_000
_MESSAGE_SIZE = 60
_RECORD_SIZE = 250  # about what one call adds to the page, besides its text


def trial_data(ledger: Ledger, metric: str, wanted: Collection[str] = ()) -> Json:
    """`wanted` names tasks whose transcripts go in before any other."""
    grid, units = grid_data(ledger, metric), []
    for row, (_, repeats) in enumerate(groupby(ledger.units, key=lambda unit: unit[:2])):
        for place, unit in enumerate(repeats):
            # One repeat of every task comes before a second of any, and tasks that tell something come first.
            seen = set(grid["rows"][row].scores[place])
            units.append((unit[0] not in wanted, place, len(seen) == 1, seen == {1}, row, unit))
    book = _Book(ledger)
    for *_, place, _, _, row, unit in sorted(units):
        if book.is_full:
            break
        book.add(unit, row, place)
    book.add_scores()
    return grid | {
        "wanted": sorted(wanted),
        "tasks": book.tasks,
        "units": book.units,
        "texts": list(book.paragraphs),
        "images": book.images,
        "shown": len(book.trials),
        "finished": len(ledger.trials),
    }


class _Conversations:
    """One unit's messages, each with the number of the one before it, so that a call need only name its last."""

    def __init__(self, show: Callable[[Message], Json]) -> None:
        self.shown: list[Json] = []
        self._show = show
        self._numbers: dict[tuple[object, ...], int] = {}

    def last_of(self, messages: Iterable[Message]) -> int | None:
        last = None
        for message in messages:
            key = (last, message.role, message.content, message.tool_calls)
            if key not in self._numbers:
                self._numbers[key] = len(self.shown)
                self.shown.append(self._show(message) | {"after": last})
            last = self._numbers[key]
        return last


class _Book:
    """Stores each distinct paragraph once, since calls repeat the task. A text is a list of paragraph numbers."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._variants = {variant.name: variant for variant in ledger.info.variants}
        self._size = 0
        self.paragraphs: dict[str, int] = {}
        self.images: dict[str, str | None] = {}
        self.tasks: dict[int, Json] = {}
        self.units: dict[str, Json] = {}
        self.trials: dict[TrialKey, Json] = {}

    @property
    def is_full(self) -> bool:
        return len(self.trials) >= MOST_TRIALS or self._size >= MOST_CHARACTERS

    def add(self, unit: Unit, row: int, place: int) -> None:
        ledger = self._ledger
        finished = {rung.name: trial for rung in ledger.info.rungs if (trial := ledger.trials.get((unit, rung.name)))}
        if row not in self.tasks:
            self.tasks[row] = self._task(unit)
        entry = self.units[f"{row}/{place}"] = {"calls": [], "trials": {}}
        if not finished:
            return
        recorded, messages = ledger.journal.read(unit), _Conversations(self._message)
        calls = recorded.effects
        numbers = {key: number for number, key in enumerate(sorted(calls))}
        entry["calls"] = [self._call(calls[key], messages) for key in numbers]
        entry["messages"] = messages.shown
        for rung, trial in finished.items():
            record = recorded.trials[rung].record
            shown = self._trial(record, trial)
            shown["calls"] = [numbers[call.key] for call in as_made(record, calls.values())]
            entry["trials"][rung] = self.trials[key_of(record)] = shown

    def add_scores(self) -> None:
        for score in read_scores(self._ledger.store):
            if trial := self.trials.get(key_of(score)):
                trial["scores"] = score.attempts

    def _text(self, text: str) -> list[int]:
        if len(text) > LONGEST_TEXT:
            half, cut = LONGEST_TEXT // 2, len(text) - LONGEST_TEXT
            text = f"{text[:half]}\n\n[{cut:,} characters are left out here; `ipm export` has them]\n\n{text[-half:]}"
        numbers = []
        for paragraph in text.split("\n\n"):
            self._size += 6
            if paragraph not in self.paragraphs:
                self.paragraphs[paragraph] = len(self.paragraphs)
                self._size += len(paragraph)
            numbers.append(self.paragraphs[paragraph])
        return numbers

    def _task(self, unit: Unit) -> Json:
        variant, settings = self._variants[unit[1]], self._ledger.info.settings
        task = variant.pose(self._ledger.store.tasks[unit[0]], settings)
        examples: list[tuple[str, Example]] = [
            *((f"Earlier lesson {n}", example) for n, example in enumerate(task.background, 1)),
            *((f"Example {n}", example) for n, example in enumerate(task.demonstrations, 1)),
            ("Question", task.query),
        ]
        earlier = [f"[{message.role}] {text_of(message.content)}" for message in opening_messages(task)]
        asked = statement(task.model_copy(update={"background": (), "demonstrations": (), "query": ()}))
        return {
            "prompt": self._text("\n\n".join([*earlier, text_of(asked)])),
            "examples": [(name, list(map(self._exhibit, example))) for name, example in examples if example],
        }

    def _exhibit(self, exhibit: Exhibit) -> Json:
        if exhibit.grid is not None:
            return {"label": exhibit.label, "grid": self._text(msgspec.json.encode(exhibit.grid).decode())}
        if exhibit.image and exhibit.image not in self.images:
            path = self._ledger.store.images / exhibit.image
            fits = path.is_file() and self._size + path.stat().st_size < MOST_CHARACTERS
            picture = self.images[exhibit.image] = base64.b64encode(path.read_bytes()).decode() if fits else None
            self._size += len(picture or "")
        return {"label": exhibit.label, "image": exhibit.image, "text": self._text(exhibit.text or "")}

    def _call(self, call: CallRecord | ToolRecord, messages: _Conversations) -> Json:
        self._size += _RECORD_SIZE
        shown = {"role": call.role, "number": call.sample, "step": call.step, "seconds": call.seconds}
        if isinstance(call, ToolRecord):
            return shown | {"tool": self._tool(call.call), "output": self._text(call.output), "failed": call.failed}
        reply = call.reply
        return shown | {
            "last_message": messages.last_of(call.request.messages),
            "reply": self._text(reply.text),
            "reasoning": reply.reasoning and self._text(reply.reasoning),
            "tool_calls": list(map(self._tool, reply.tool_calls)),
            "finish": reply.finish,
            "tokens": (reply.usage.input, reply.usage.output),
        }

    def _message(self, message: Message) -> Json:
        self._size += _MESSAGE_SIZE
        tools = list(map(self._tool, message.tool_calls))
        return {"role": message.role, "text": self._text(text_of(message.content)), "tool_calls": tools}

    def _tool(self, call: ToolCall) -> list[int]:
        """A command is shown as it would be typed."""
        arguments = as_object(decode(call.arguments.encode(errors="replace")))
        command = next((arguments[name] for name in ("command", "cmd") if isinstance(arguments.get(name), str)), None)
        return self._text(f"{call.name} {call.arguments}" if command is None else f"{call.name}: {command}")

    def _trial(self, record: TrialRecord, trial: Trial) -> Json:
        trace = record.trace
        self._size += _RECORD_SIZE * (1 + len(trace.drafts))
        drafts = [
            {"text": self._text(d.text), "role": d.role, "number": d.sample, "answer": d.answer, "fate": d.fate}
            for d in trace.drafts
        ]
        return {
            "outcome": record.outcome,
            "reason": record.reason,
            "log": record.log and self._text(without_places(record.log)),
            "submissions": [self._text(submission.text) for submission in record.submissions],
            "cap": cap_reached(record, self._ledger.info),
            "cost": trial.cost,
            "drafts": drafts,
            "draft_scores": trial.marks.drafts,
            "vote": trace.vote,
            "verdict": trace.verdict,
            "checks": trace.checks,
        } | self._review(record)

    def _review(self, record: TrialRecord) -> Json:
        """An archive has none, and scoring writes them."""
        if not (end_state := record.submissions[0].end_state):
            return {}
        try:
            stored = (self._ledger.store.reviews / review_name(record.task, end_state)).read_bytes()
            review = msgspec.json.decode(stored, type=EndReview)
        except (OSError, msgspec.DecodeError):
            return {"review": None}
        return {"review": {"diff": self._text(review.diff), "tests": self._text(review.test_output)}}


def as_made(trial: TrialRecord, journalled: Iterable[Effect]) -> list[Effect]:
    """Each conversation whole, in the order that they began. Those that ran side by side go by their number."""
    used = set(trial.calls)
    conversations: dict[tuple[str, int], list[Effect]] = {}
    for call in journalled:
        if call.key in used:
            conversations.setdefault((call.role, call.sample), []).append(call)
    side_by_side = (sorted(names) for _, names in groupby(conversations, key=lambda name: name[0]))
    return [call for names in side_by_side for name in names for call in conversations[name]]
