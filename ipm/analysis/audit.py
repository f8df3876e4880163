"""The audit: did private text reach a request, and did a tool call reach for the references or the network?

A request is cleared by taking out the public task, ipm's own wording and what the model had said. The references
are needed, and read, only if something is left.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import Literal, TypedDict

from ipm.agents.ladder.climbing import ladder
from ipm.agents.ladder.tools import arguments_text
from ipm.analysis.private_text import RIGHT_VALUE, PrivatePhrase, readings, secrets_of, words
from ipm.analysis.public_text import PublicText, foreign_lines
from ipm.core.messages import ToolCall
from ipm.errors import IpmError
from ipm.scoring.references import References, load_references
from ipm.scoring.scores import read_scores_header
from ipm.store.records import CallRecord, ToolRecord
from ipm.store.run import RunStore
from ipm.store.units import Effect, Recorded
from ipm.tasks.statement import pose, text_of
from ipm.tasks.suite import CANARY_PREFIX, load_pack
from ipm.tasks.task import JsonContract, Task
from ipm.text import plural

_REACHED = "a tool call reached for the references"
_REFERENCES = re.compile(
    r"private_refs|(?:references|environments)\.jsonl|[/\\]references[/\\]|IPM-PRIVATE"
    r"|trials[/\\]+labs\b|\bipm[./\\ ]+(?:lab|authoring)\b",  # where a lab's tables lie, and the code that draws them
    re.I,
)
_CLIENTS = r"(?:requests|httpx|aiohttp|urllib3|urllib\.request|http\.client|ftplib|smtplib|telnetlib|xmlrpc|webbrowser)"
_NETWORK = re.compile(
    rf"""\bimport[ \t]+(?:[\w. ]+,[ \t]*)*{_CLIENTS}\b | \bfrom[ \t]+{_CLIENTS}\b | import\w*\(\s*["']{_CLIENTS}\b
    | \b(?:socket|urlopen|urlretrieve|HTTPS?Connection|(?:create|open)_connection|gethostbyname|getaddrinfo)\s*\(
    | \b(?:curl|wget)\b.{{0,80}}(?:://|\w\.\w) | \bpip3?\W{{1,4}}install\b | /dev/tcp/""",
    re.X,
)
_PASSAGE_WORDS = 12
_RARE = 0.25  # a word in no greater share of the tasks tells what one is about
_GIVEAWAYS = {"answer", "answers", "expected", "solution", "hint", "reference"}
_QUOTABLE = 12  # characters; cutting a shorter text out of a request could cut a word in two


@dataclass(frozen=True, order=True)
class Marker:
    task: str
    kind: Literal["private_text", "reached_references", "reached_network"]
    description: str  # holds no private text
    call: str  # the key of the first such call in the journal


class Audit(TypedDict):
    status: Literal["clean", "marked", "partial"]  # partial: nothing was found, but not everything was seen
    markers: list[dict[str, str]]  # each has the fields of a `Marker`
    unchecked: str | None


class Auditor:
    """Audits the units that it is shown.

    `references` is called at most once. By default it looks in the suite that the run was scored against.
    """

    def __init__(self, store: RunStore, references: Callable[[], References | None] | None = None) -> None:
        self._store = store
        self._references = cache(references or (lambda: _references_used(store)))
        self._statement = lru_cache(4096)(self._pose)
        self._secrets = lru_cache(4096)(self._secrets_of)
        self._found: dict[tuple[str, str, str], Marker] = {}
        self._unchecked = self._unmetered = 0
        self._retrieved: set[str] = set()  # the tasks whose right value stood in a passage
        self._has_own_tools = False  # which ipm does not run
        self._known_tools = {*store.info.treatment.tools, *(tool.spec.name for tool in ladder.tools)}
        # A short value is a marker only if the words around it never occur in requests for tasks with other answers.
        self._suspects: dict[tuple[str, int], Marker] = {}
        self._ordinary: set[int] = set()

    def see(self, recorded: Recorded) -> None:
        task, variant, _ = recorded.unit
        effects, trials = list(recorded.effects.values()), [each.record for each in recorded.trials.values()]
        for effect in effects:
            if isinstance(effect, ToolRecord):
                self._see_tool(effect)
            elif effect.request.wire:
                self._has_own_tools |= bool(effect.request.tools)
                if any(_REFERENCES.search(call.arguments) for call in effect.reply.tool_calls):
                    self._mark(Marker(task, "reached_references", _REACHED, effect.key))
        self._unmetered += sum(trial.cost.calls == 0 and bool(trial.submissions[0].text) for trial in trials)
        if task not in self._store.tasks:  # the preflight
            for effect in effects:
                self._look_for_canary(effect, _sent(effect))
            return
        public = self._statement(task, variant)
        unexamined = {effect.key for effect in effects if not _is_plain(effect, public)}
        for keys in [*(set(trial.calls) for trial in trials), recorded.effects.keys()] if unexamined else ():
            if waiting := unexamined.intersection(keys):
                unexamined -= waiting
                self._examine([effect for effect in effects if effect.key in keys], waiting, public)

    def markers(self) -> list[Marker]:
        for (_, context), marker in self._suspects.items():
            if context not in self._ordinary:
                self._mark(marker)
        return sorted(self._found.values())

    def summary(self) -> Audit:
        markers, unchecked = self.markers(), "; ".join(self._unseen()) or None
        return {
            "status": "marked" if markers else "partial" if unchecked else "clean",
            "markers": list(map(asdict, markers)),
            "unchecked": unchecked,
        }

    def _unseen(self) -> Iterator[str]:
        info = self._store.info
        if info.kind == "graded":
            yield "the replies were made elsewhere, so there are no requests to look at"
            return
        if self._unchecked:
            calls = plural(self._unchecked, "call")
            yield f"the wording that an agent added to {calls} was not compared with the references"
        if self._retrieved:
            tasks = plural(len(self._retrieved), "task")
            yield f"on {tasks} the agent added a passage that holds the answer, and where it came from was not seen"
        if self._unmetered:
            yield f"{plural(self._unmetered, 'trial')} answered with no request to look at"
        if self._has_own_tools or info.settings.is_program or info.settings.model.startswith("command/"):
            yield "what the program itself read or ran was not seen"

    def _mark(self, marker: Marker) -> None:
        self._found.setdefault((marker.task, marker.kind, marker.description), marker)

    def _see_tool(self, record: ToolRecord) -> None:
        text = arguments_text(record.call)
        if _REFERENCES.search(text) or CANARY_PREFIX in record.output:
            self._mark(Marker(record.task, "reached_references", _REACHED, record.key))
        # Python may handle a URL as plain data. A tool that the model made up is asked to fetch it.
        if _NETWORK.search(text) or (record.call.name and record.call.name not in self._known_tools and "://" in text):
            self._mark(Marker(record.task, "reached_network", "a tool call reached for the network", record.key))

    def _look_for_canary(self, effect: Effect, texts: list[str]) -> None:
        if isinstance(effect, CallRecord) and CANARY_PREFIX in "".join(texts):
            self._mark(Marker(effect.task, "private_text", "a request holds a private file's canary", effect.key))

    def _examine(self, effects: list[Effect], waiting: set[str], public: PublicText) -> None:
        """Examine the effects whose keys are `waiting`. A call may quote only what came earlier in `effects`."""
        said: dict[str, None] = {}
        examined: set[str] = set()  # a conversation repeats its earlier turns
        for effect in effects:
            if effect.key in waiting:
                waiting.remove(effect.key)
                sent = [text for text in _sent(effect) if text not in examined]
                examined.update(sent)
                self._look_for_canary(effect, sent)
                said.update(dict.fromkeys(_own_tools_results(effect)))
                added = [public.added(text) for text in sent if text not in said]
                if lines := [line for text in added for line in foreign_lines(text) if line not in said]:
                    quotable = [public.opening, self._store.tasks[effect.task].prompt, *said]
                    if lines := _unexplained(lines, quotable):
                        self._compare(effect, lines, public.whole, list(said))
                if not waiting:
                    return
            said.update(dict.fromkeys(_returned(effect)))

    def _compare(self, effect: Effect, lines: list[str], public: str, said: list[str]) -> None:
        secrets = self._secrets(effect.task)
        if secrets is None:
            self._unchecked += 1
            return
        task = self._store.tasks[effect.task]
        for line in lines:
            spelt = readings(line)
            held = [secret for secret in secrets if secret.phrase in spelt]
            if not held:
                self._ordinary.update(map(hash, pairwise(["", *spelt.split()])))
                continue
            given = readings("\n".join([public, task.id, task.prompt, task.quality, *task.tags.values()]))
            supplied = readings("\n".join(said))
            for secret in held:
                if secret.phrase in given or secret.value in supplied:
                    continue
                if isinstance(effect, CallRecord) and self._is_passage(spelt, secret, task):
                    self._retrieved.add(task.id)
                    continue
                where = "a request" if isinstance(effect, CallRecord) else "a tool call"
                marker = Marker(task.id, "private_text", f"{where} holds {secret.what}", effect.key)
                if secret.unmistakable or words(task.id) in spelt:
                    self._mark(marker)
                for context in _contexts(spelt, secret):
                    self._suspects.setdefault((task.id, context), marker)

    def _is_passage(self, spelt: str, secret: PrivatePhrase, task: Task) -> bool:
        """A retriever's job is to find the answer: in prose, or in a line about this task's subject.

        A value that is announced as the answer, or filed under the task's id, is no such thing.
        """
        before, _, after = spelt.partition(secret.value)
        if secret.what != RIGHT_VALUE or _GIVEAWAYS.intersection(before.split()[-3:]) or words(task.id) in spelt:
            return False
        fields = words(" ".join(task.contract.fields)).split() if isinstance(task.contract, JsonContract) else []
        around = {word for word in f"{before} {after}".split() if word.isalpha() and word not in fields}
        most = max(1, _RARE * len(self._store.tasks))
        subject = {word for word in words(task.prompt).split() if len(word) > 3 and self._tasks_with[word] <= most}
        return len(around) >= _PASSAGE_WORDS or not around.isdisjoint(subject - _GIVEAWAYS)

    @cached_property
    def _tasks_with(self) -> Counter[str]:
        return Counter(word for task in self._store.tasks.values() for word in set(words(task.prompt).split()))

    def _pose(self, task: str, variant: str) -> PublicText:
        info, asked = self._store.info, self._store.tasks[task]
        for each in info.variants:
            if each.name == variant and each.applies_to(asked):
                asked = pose(asked, each.wording, info.settings.encoding, each.demonstrations)
        asked = asked.model_copy(update={"system": info.settings.system}) if info.settings.system else asked
        return PublicText.of(asked)

    def _secrets_of(self, task: str) -> list[PrivatePhrase] | None:
        references = self._references()
        return secrets_of(references.by_task[task]) if references and task in references.by_task else None


def _references_used(store: RunStore) -> References | None:
    """None for a run that is not scored, since `--no-score` promises to read no reference."""
    if header := read_scores_header(store):
        with suppress(IpmError, OSError):
            references = load_references(load_pack(store.info.local.operation.suite, store.info.pack.name))
            return references if references.hash == header.references_hash else None
    return None


def _is_plain(effect: Effect, public: PublicText) -> bool:
    """Nearly every call is the statement and ipm's own wording alone."""
    if isinstance(effect, ToolRecord) or len(effect.request.messages) != 1 or CANARY_PREFIX in public.opening:
        return False
    message = effect.request.messages[0]
    return not message.tool_calls and not foreign_lines(public.added(text_of(message.content)))


def _sent(effect: Effect) -> list[str]:
    if isinstance(effect, ToolRecord):
        return [arguments_text(effect.call)]
    messages = effect.request.messages
    texts = [text_of(message.content) for message in messages]
    return texts + [arguments_text(call) for message in messages for call in message.tool_calls]


def _own_tools_results(effect: Effect) -> list[str]:
    """A program runs its tools itself. Like any tool's result, theirs may rightly hold the answer."""
    messages = effect.request.messages if isinstance(effect, CallRecord) and effect.request.wire else ()
    return [text_of(message.content) for message in messages if message.role == "tool"]


def _returned(effect: Effect) -> list[str]:
    if isinstance(effect, ToolRecord):
        return [effect.output]
    reply = effect.reply
    said = [reply.text, reply.reasoning or "", *reply.alternatives]
    if reply.tool_calls or "<tool_call>" in reply.text:
        said += [*map(arguments_text, reply.tool_calls), *_written_calls(reply.text)]
    return said


def _written_calls(text: str) -> Iterator[str]:
    for written in text.split("<tool_call>")[1:]:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            arguments = json.loads(written.partition("</tool_call>")[0], strict=False)["arguments"]
            yield arguments_text(ToolCall("", "", arguments if isinstance(arguments, str) else json.dumps(arguments)))


def _unexplained(lines: list[str], quotable: list[str]) -> list[str]:
    """What is left of the lines once all that they quote is taken out."""
    whole = "\n".join(quotable)
    text = "\n".join(line for line in lines if not _quotes(line, whole))
    for quoted in quotable if text else ():
        if len(quoted) >= _QUOTABLE:
            text = text.replace(quoted, "\n")
    return [line for line in foreign_lines(text) if not _quotes(line, whole)]


def _quotes(line: str, whole: str) -> bool:
    """A short line must stand there as whole words: 28 is not quoted from 128."""
    return line in whole and (len(line) >= _QUOTABLE or not line.isalnum() or words(line) in readings(whole))


def _contexts(spelt: str, secret: PrivatePhrase) -> Iterable[int]:
    """Each use of the secret's last word, with the word before it."""
    pieces, phrase = spelt.split(secret.phrase)[:-1], secret.phrase.split()
    return {hash(tuple(["", *before.split()[-1:], *phrase][-2:])) for before in pieces}
