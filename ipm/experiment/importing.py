"""The options that say how tasks are imported and who marks them. None is stored with a run."""

from pathlib import Path
from typing import Annotated, Any, Literal

from ipm.experiment.flags import Flag, Group
from ipm.files import Document

_DATA, _TASKS = Group.DATA, Group.TASKS

FOR_A_JUDGE = ("base_urls", "max_usd", "max_calls", "concurrency", "timeout", "retries")  # of `Operation`


class Importing(Document):
    """For `ipm pack import` and `--data`."""

    template: Annotated[
        str | None, Flag(_DATA, "TEXT", 'Build each prompt from columns, as in "{context}\\n{question}".')
    ] = None
    prompt_field: Annotated[str | None, Flag(_DATA, "COLUMN", "The column or key of the prompts.")] = None
    answer_field: Annotated[str | None, Flag(_DATA, "COLUMN", "The column or key of the answers.")] = None
    answer_as: Annotated[
        Literal["letter", "text", "index0", "index1"] | None,
        Flag(_DATA, None, "How an answer names its option, where the file does not show it."),
    ] = None
    format: Annotated[
        str | None,
        Flag(
            _DATA, "F", "git for a repository's history, or for puzzles: arc, conceptarc, raven, pgm, bongard, kandy."
        ),
    ] = None
    split: Annotated[str | None, Flag(_DATA, "NAME", "Only this split, such as test, or this sheet of a workbook.")] = (
        None
    )
    decimal: Annotated[
        Literal["point", "comma"] | None, Flag(_DATA, None, "A table's decimal mark, where 1,234 is ambiguous.")
    ] = None
    tolerance: Annotated[float | None, Flag(_DATA, "X", "How far a number may be off, in rows that do not say.")] = None
    database: Annotated[Path | None, Flag(_DATA, "FILE", "For queries: the SQLite file, or a folder of them.")] = None
    test: Annotated[
        str | None, Flag(_DATA, "COMMAND", "For git: what runs the tests. {tests} stands for a commit's test files.")
    ] = None
    image: Annotated[str | None, Flag(_DATA, "NAME", "For git: the Docker image that they run in.")] = None
    data_encoding: Annotated[str | None, Flag(_DATA, "NAME", "The file's encoding, if not UTF-8: cp1252, utf-16.")] = (
        None
    )


class Marking(Document):
    """A scorer's file runs on the host, so it must be named on each command that uses it."""

    scorer: Annotated[
        str | None,
        Flag(
            _TASKS,
            "NAME",
            "fields, choice, math, match, contains, regex, f1, json, sql, or your own FILE.py:FUNCTION. "
            "Default: picked from the answers. Repeat it as NAME=SCORER for further scores.",
            repeated=True,
            code=True,
        ),
    ] = None
    judge: Annotated[
        str | None, Flag(_TASKS, "PROVIDER/NAME", "Have this model mark the replies, by rubric or reference.")
    ] = None
    judge_base_url: Annotated[str | None, Flag(_TASKS, "URL", "The judge's server.")] = None
    judge_api_key_env: Annotated[str | None, Flag(_TASKS, "VARIABLE", "As --api-key-env, for the judge.")] = None
    judge_params: Annotated[dict[str, Any], Flag(_TASKS, "KEY=VALUE", "As --param, for the judge.", "judge_param")] = {}
    judge_price: Annotated[str | None, Flag(_TASKS, "IN,OUT[,CACHED]", "As --price, for the judge.")] = None
