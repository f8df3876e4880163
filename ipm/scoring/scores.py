"""`scores.jsonl`: a header, then one line a finished trial, in the journal's order."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from ipm.core.messages import Record
from ipm.core.scorer import Miss
from ipm.errors import InputError
from ipm.files import check_format_version, replacing
from ipm.places import without_paths
from ipm.redaction import redacted
from ipm.store.run import RunStore

NOT_JUDGED, NO_VERDICT = "the judge has not yet marked it", "the judge gave no usable verdict"


class Score(Record, frozen=True):
    quality: float | None  # None: the instrument could not measure it, and `unmeasured` says why
    format_ok: bool
    readable: bool = True
    misses: tuple[Miss, ...] = ()
    unmeasured: str | None = None
    sandbox: str | None = None
    details: dict[str, Any] | None = None  # whatever else the task's scorer reports
    confirmed_by: str | None = None  # a second program that has checked it, on the machine that scored it
    doubtful: bool = False  # it is unmeasured because of what this trial did, which may be why it is right or wrong
    scores: dict[str, float] | None = None  # further ones by name, from a scorer that gives several
    unsure: bool = False  # it has no clear answer, or words that may change it, so `quality` is only a best reading

    @property
    def strict(self) -> float | None:
        if self.quality is None:
            return None
        return self.quality if self.format_ok else 0.0


class TrialScore(Record, frozen=True):
    task: str
    repeat: int
    rung: str
    attempts: tuple[Score, ...]  # one a submission; steps and ratios use the first
    drafts: tuple[float | None, ...] = ()  # the quality of each of `Trace.drafts`
    variant: str = ""


class Judging(Record, frozen=True):
    """The model that marked the replies, and what its verdicts cost."""

    model: str
    calls: int
    tokens: int | None
    usd: float | None


class ScoresHeader(Record, frozen=True):
    format_version: int
    reader_version: int
    references_hash: str
    scorer: str | None = None  # the user's own, by name and hash
    judge: Judging | None = None
    further: dict[str, str] = {}  # the scorer of each further score that has its own

    @property
    def marker(self) -> str | None:
        return marker(self.scorer, self.judge.model if self.judge else None, self.further)


def marker(scorer: str | None, judge: str | None, further: Mapping[str, str]) -> str | None:
    """The user's own scorers or a judge, in the words that a plan stores."""
    main = f"the scorer {scorer}" if scorer else f"the judge {without_paths(judge)}" if judge else None
    return ", ".join(filter(None, [main, *(f"{name}={label}" for name, label in sorted(further.items()))])) or None


def write_scores(store: RunStore, header: ScoresHeader, scores: Iterable[TrialScore]) -> None:
    encode = msgspec.json.Encoder().encode
    with replacing(store.scores) as file:
        file.write(encode(header) + b"\n")
        for score in scores:
            file.write(redacted(encode(score)) + b"\n")


def read_scores_header(store: RunStore) -> ScoresHeader | None:
    """None where the run has not been scored."""
    if not store.scores.exists():
        return None
    with store.scores.open("rb") as file:
        try:
            header = msgspec.json.decode(file.readline(), type=ScoresHeader)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise _damaged(store, 1) from None
    check_format_version(header.format_version, str(store.scores))
    return header


def read_scores(store: RunStore) -> Iterator[TrialScore]:
    if read_scores_header(store) is None:
        return
    decode = msgspec.json.Decoder(TrialScore).decode
    with store.scores.open("rb") as file:
        file.readline()
        for number, line in enumerate(file, 2):
            try:
                yield decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise _damaged(store, number) from None


def _damaged(store: RunStore, line: int) -> InputError:
    return InputError(f"{store.scores}, line {line}: damaged; `ipm score {store.folder}` writes it again")
