"""GSM8K, HumanEval and MBPP, as their authors publish them. Their code is parsed here, and never run."""

import ast
import re
import warnings
from typing import Any

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.cells import number_in
from ipm.authoring.importers.items import DEFAULT_FIELD, Ids, code_item, fields_item, is_blank, text
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import BadRow, Rows, SourceRow, quoted
from ipm.errors import InputError
from ipm.scoring.references import CodeKey, Expected
from ipm.text import listed, plural

_FINAL_ANSWER = re.compile(r"^#### *(.*)\Z", re.MULTILINE)
_MBPP_SPLITS = {"prompt": (1, 10), "test": (11, 510), "validation": (511, 600), "train": (601, 974)}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def recognise(rows: Rows) -> str | None:
    """The benchmark whose form the first rows have."""
    first = rows.good[0].values if rows.good else {}
    if first.keys() >= {"prompt", "entry_point", "test"}:
        return "humaneval"
    if first.keys() >= {"code", "test_list"}:
        return "mbpp"
    worked = [bool(_FINAL_ANSWER.search(str(row.values.get("answer")).strip())) for row in rows.good[:100]]
    return "gsm8k" if "question" in first and sum(worked) > len(worked) / 2 else None


def gsm8k(rows: Rows, options: ImportOptions) -> PackDraft:
    options.refuse_split(rows.path)
    ids = Ids(rows)

    def item(row: SourceRow) -> Item:
        task_id, question = ids.take(row, row.values.get("id")), _text(row, "question")
        if not (final := _FINAL_ANSWER.search(_text(row, "answer").strip())):
            raise BadRow('the answer does not end in a line such as "#### 18"; add one')
        if (number := number_in(final[1], "point")) is None:
            raise BadRow(f"the final answer {quoted(final[1])} is not a number; write one after ####")
        fields = {DEFAULT_FIELD: Expected(value=number, tolerance=options.tolerance)}
        return fields_item(fields, id=task_id, family="math", prompt=question)

    return _draft(rows, rows.convert(item), "Grade-school math word problems.", "GSM8K (Cobbe et al.)", options)


def humaneval(rows: Rows, options: ImportOptions) -> PackDraft:
    options.refuse_split(rows.path)
    ids = Ids(rows)

    def item(row: SourceRow) -> Item:
        task_id = ids.take(row, row.values.get("task_id"))
        stub, function, test = (_text(row, key) for key in ("prompt", "entry_point", "test"))
        solved = not is_blank(row.values.get("canonical_solution"))
        solution = stub + _text(row, "canonical_solution") if solved else None
        # Some tests call the prompt's helpers. They get the prompt's own, which a reply cannot replace.
        key = CodeKey(setup=f"{stub}\n{test}", checks=(f"check({function})",), all_or_nothing=True, solution=solution)
        return code_item(function, key, stub=stub, id=task_id, family="code", prompt=stub)

    return _draft(rows, rows.convert(item), "Python functions to complete.", "HumanEval (Chen et al.)", options)


def mbpp(rows: Rows, options: ImportOptions) -> PackDraft:
    ids, left_out = Ids(rows), []
    wanted = _mbpp_ids(options.split) if options.split else None

    def item(row: SourceRow) -> Item | None:
        task_id = ids.take(row, row.values.get("task_id"))
        if wanted and task_id not in wanted:
            return None
        problem, solution = _text(row, "text" if "text" in row.values else "prompt"), _text(row, "code")
        if not (asserts := _lines(row, "test_list")):
            raise BadRow("the test_list is empty; list the assert lines")
        setup = [*_lines(row, "test_imports"), *_lines(row, "test_setup_code")]
        tests, program = _parse("\n".join([*setup, *asserts]), "tests"), _parse(solution, "code")
        used = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
        called = {node.name: node for node in program.body if isinstance(node, _DEFINITIONS) and node.name in used}
        if not called:
            raise BadRow("the tests call no function that the code defines; make their names agree")
        function = next(iter(called))
        if len(called) > 1 or isinstance(called[function], ast.ClassDef):
            left_out.append(task_id)
            return None
        setup = list(dict.fromkeys([*_imports_of(used, program), *setup]))
        key = CodeKey(setup="\n".join(setup), checks=tuple(asserts), all_or_nothing=True, solution=solution)
        prompt = f"{problem}\n\nYour code should pass tests such as this one:\n{asserts[0]}"
        return code_item(function, key, id=task_id, family="code", prompt=prompt)

    items = [made for made in rows.convert(item) if made]
    draft = _draft(rows, items, "Short Python programming problems.", "MBPP (Austin et al.)", options)
    if left_out:
        draft.warnings.append(
            f"left out {plural(len(left_out), 'task')} whose tests need a class or a second function from the "
            f"solution, as tests run apart from the code that they test: {listed(left_out, 20)}"
        )
    return draft


BENCHMARKS = {"gsm8k": gsm8k, "humaneval": humaneval, "mbpp": mbpp}


def _mbpp_ids(split: str) -> set[str]:
    spans = [span for name, span in _MBPP_SPLITS.items() if name.startswith(split.lower())]
    if not spans:
        raise InputError(f"MBPP has no split named {split}; choose --split from: {', '.join(_MBPP_SPLITS)}")
    return {str(number) for first, last in spans for number in range(first, last + 1)}


def _draft(rows: Rows, items: list[Item], description: str, source: str, options: ImportOptions) -> PackDraft:
    source = ", ".join(filter(None, [source, options.source_version, options.split and f"split {options.split}"]))
    return PackDraft(items, description, source, warnings=rows.warnings)


def _text(row: SourceRow, key: str) -> str:
    if key not in row.values:
        raise BadRow(f'there is no "{key}"; add it, or check --format')
    return text(row.values[key], key)


def _lines(row: SourceRow, key: str) -> list[str]:
    lines: Any = row.values.get(key)
    if is_blank(lines):
        return []
    return [text(line, key).strip() for line in (lines if isinstance(lines, list) else [lines])]


def _parse(source: str, what: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # old code has escapes such as "\d"
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BadRow(f"the {what} cannot be parsed as Python; mend the syntax") from None


def _imports_of(names: set[str], program: ast.Module) -> list[str]:
    """The solution's imports that the tests lean on, since the authors ran both in one namespace."""
    return [
        ast.unparse(node)
        for node in program.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        and any((alias.asname or alias.name).partition(".")[0] in names for alias in node.names)
    ]
