"""Which programs the first reader read as this one does. Their scores stand where they cannot be run again."""

from ipm.answers.program import ADDED_IMPORT
from ipm.answers.reader import read_answer
from ipm.answers.thinking import has_other_marks
from ipm.tasks.task import CodeContract, Contract


def score_stands(version: int, contract: Contract, text: str, cut_off: bool, quality: float | None) -> bool:
    """Version 2 knows more marks of reasoning, and adds a missing import, which can only mend a program."""
    if version != 1 or not isinstance(contract, CodeContract) or has_other_marks(text):
        return False
    source = read_answer(contract, text, cut_off=cut_off).value
    return quality == 1 or not source or not source.startswith(ADDED_IMPORT) or source.partition("\n")[0] in text
