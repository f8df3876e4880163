"""GSM8K, HumanEval and MBPP, as their authors publish them. Their code is parsed here, and never run."""

import ast
import re
import warnings

from ipm.answers.dependencies import DEFINITIONS, Statement
from ipm.answers.statements import parse
from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.cells import number_in
from ipm.authoring.importers.items import DEFAULT_FIELD, as_list, code_item, fields_item, is_blank, new_id, text
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import BadRow, Rows, SourceRow, quoted
from ipm.errors import InputError
from ipm.scoring.references import CodeKey, Expected
from ipm.text import listed, plural

_FINAL_ANSWER = re.compile(r"^#### *(.*)\Z", re.MULTILINE)
_MBPP_SPLITS = {"prompt": (1, 10), "test": (11, 510), "validation": (511, 600), "train": (601, 974)}


def recognise(rows: Rows) -> str | None:
    """The benchmark whose form the first rows have."""
    first = rows.good[0].values if rows.good else {}
    if first.keys() >= {"prompt", "entry_point", "test"}:
        return "humaneval"
    if first.keys() >= {"code", "test_list"}:
        return "mbpp"
    worked = [bool(_FINAL_ANSWER.search(str(row.values.get("answer")).strip())) for row in rows.good[:100]]
    return "gsm8k" if "question" in first and sum(worked) > len(worked) / 2 else None


def read_benchmark(name: str, rows: Rows, options: ImportOptions) -> PackDraft:
    make, id_key, description, source = BENCHMARKS[name]
    if name != "mbpp":
        options.refuse_split(rows.path)
    ids = rows.each(lambda row: new_id(rows, row, row.values.get(id_key)), rows.good)
    wanted = _mbpp_ids(options.split) if options.split else set(ids.values())
    made = rows.each(lambda row: make(row, ids[row], options), (row for row in ids if ids[row] in wanted))
    rows.check()
    if not any(made.values()):
        raise InputError(f"{rows.path} holds no task that can be imported; check the file and --split")
    if left_out := [ids[row] for row, item in made.items() if not item]:
        rows.warnings.append(
            f"left out {plural(len(left_out), 'task')} whose tests need a class or a second function from the "
            f"solution, as tests run apart from the code that they test: {listed(left_out, 20)}"
        )
    source = ", ".join(filter(None, [source, options.source_version, options.split and f"split {options.split}"]))
    return PackDraft(list(filter(None, made.values())), description, source, warnings=rows.warnings)


def _gsm8k(row: SourceRow, task_id: str, options: ImportOptions) -> Item:
    if not (final := _FINAL_ANSWER.search(_text(row, "answer").strip())):
        raise BadRow('the answer does not end in a line such as "#### 18"; add one')
    if (number := number_in(final[1], "point")) is None:
        raise BadRow(f"the final answer {quoted(final[1])} is not a number; write one after ####")
    fields = {DEFAULT_FIELD: Expected(value=number, tolerance=options.tolerance)}
    return fields_item(fields, id=task_id, family="math", prompt=_text(row, "question"))


def _humaneval(row: SourceRow, task_id: str, _: ImportOptions) -> Item:
    stub, function, test = (_text(row, key) for key in ("prompt", "entry_point", "test"))
    solution = None if is_blank(row.values.get("canonical_solution")) else stub + _text(row, "canonical_solution")
    # Some tests call the prompt's helpers. They get the prompt's own, which a reply cannot replace.
    key = CodeKey(setup=f"{stub}\n{test}", checks=(f"check({function})",), all_or_nothing=True, solution=solution)
    return code_item(function, key, stub=stub, id=task_id, family="code", prompt=stub)


def _mbpp(row: SourceRow, task_id: str, _: ImportOptions) -> Item | None:
    problem, solution = _text(row, "text" if "text" in row.values else "prompt"), _text(row, "code")
    if not (asserts := _lines(row, "test_list")):
        raise BadRow("the test_list is empty; list the assert lines")
    setup = [*_lines(row, "test_imports"), *_lines(row, "test_setup_code")]
    with warnings.catch_warnings(action="ignore"):  # old code has escapes such as "\d"
        tests, program = parse("\n".join([*setup, *asserts])), parse(solution)
    if not (tests and program):
        raise BadRow(f"the {'code' if tests else 'tests'} cannot be parsed as Python; mend the syntax")
    used = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    called = {node.name: node for node in program.body if isinstance(node, DEFINITIONS) and node.name in used}
    if not called:
        raise BadRow("the tests call no function that the code defines; make their names agree")
    function = next(iter(called))
    if len(called) > 1 or isinstance(called[function], ast.ClassDef):
        return None
    # The tests may lean on the solution's imports, since the authors ran both in one namespace.
    statements = (Statement(ast.unparse(node), node) for node in program.body)
    imports = [each.source for each in statements if each.is_import and each.binds & used]
    setup = list(dict.fromkeys([*imports, *setup]))
    key = CodeKey(setup="\n".join(setup), checks=tuple(asserts), all_or_nothing=True, solution=solution)
    prompt = f"{problem}\n\nYour code should pass tests such as this one:\n{asserts[0]}"
    return code_item(function, key, id=task_id, family="code", prompt=prompt)


BENCHMARKS = {
    "gsm8k": (_gsm8k, "id", "Grade-school math word problems.", "GSM8K (Cobbe et al.)"),
    "humaneval": (_humaneval, "task_id", "Python functions to complete.", "HumanEval (Chen et al.)"),
    "mbpp": (_mbpp, "task_id", "Short Python programming problems.", "MBPP (Austin et al.)"),
}


def _mbpp_ids(split: str) -> set[str]:
    spans = [span for name, span in _MBPP_SPLITS.items() if name.startswith(split.lower())]
    if not spans:
        raise InputError(f"MBPP has no split named {split}; choose --split from: {', '.join(_MBPP_SPLITS)}")
    return {str(number) for first, last in spans for number in range(first, last + 1)}


def _text(row: SourceRow, key: str) -> str:
    if key not in row.values:
        raise BadRow(f'there is no "{key}"; add it, or check --format')
    return text(row.values[key], key)


def _lines(row: SourceRow, key: str) -> list[str]:
    return [text(line, key).strip() for line in as_list(row.values.get(key)) if not is_blank(line)]
