import random
from itertools import pairwise

import pytest

from ipm.core.sections import sections, without_sections


def names(text):
    return [each.part.removeprefix("section:") for each in sections(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Be brief.", []),
        ("# Ours\nIntro\n## Testing\nx\n### Deep\ny\n## Code style, mostly\nz", ["Testing", "Code-style-mostly"]),
        ("# A\n## A1\n## A2\n# B\n", ["A", "B"]),
        ("# Ours\n## Only\nx", ["Only"]),
        ("## One\n```sh\n# a comment\n## another\n```\n## Two\n", ["One", "Two"]),
        ("One\n---\nx\n\nTwo\n---\ny", ["One", "Two"]),
        ("---\ntitle: x\n---\n## One\n## Two\n", ["One", "Two"]),
        ("\ufeff## One\r\nx\r\n## Two\r\n", ["One", "Two"]),
        ("Hi\n<rules>\n<rule>a</rule>\n</rules>\n<tone>Warm</tone>\n", ["rules", "tone"]),
        ("<prompt>\n<a>\nx\n</a>\n<b>\ny\n</b>\n</prompt>", ["a", "b"]),
        ("<guide>\n## A\nx\n## B\ny\n</guide>", ["A", "B"]),
        ("Put it in <answer> tags, as <answer>4</answer>", []),
        ("## 测试\nx\n## !!!\n", ["测试", "untitled"]),
    ],
)
def test_sections_are_found_by_headings_or_tags(text, expected):
    assert names(text) == expected


def test_a_section_is_cut_with_what_is_under_it_and_nothing_else():
    text = "# Ours\r\nIntro\r\n## Testing\r\nx\r\n### Deep\r\ny\r\n## Style\r\nz"
    assert without_sections(text, ["section:Testing"]) == "# Ours\r\nIntro\r\n## Style\r\nz"
    assert without_sections("<g>\n## A\nx\n## B\ny\n</g>\nEnd", ["section:B"]) == "<g>\n## A\nx\n</g>\nEnd"


def test_sections_never_overlap_and_cutting_one_leaves_the_others_whole():
    dice = random.Random(0)
    lines = ["# T{}", "## S{}", "### D{}", "text {}", "", "```", "<a>", "</a>", "<b>x{}</b>", "---"]
    for _ in range(500):
        text = "\n".join(dice.choice(lines).format(number) for number in range(dice.randrange(14)))
        found = sections(text)
        assert all(first.end <= second.start for first, second in pairwise(found))
        for cut in found:
            left = without_sections(text, [cut.part])
            assert len(left) < len(text)
            assert all(text[each.start : each.end] in left for each in found if each.part != cut.part)
