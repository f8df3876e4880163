"""ConceptARC: ARC-format puzzles in `corpus/<concept>/`, and a minimal one for each concept in `MinimalTasks/`."""

from pathlib import Path

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.options import ImportOptions
from ipm.extensions.puzzles.arc import add_puzzle
from ipm.extensions.puzzles.release import Release


def read_conceptarc(path: Path, options: ImportOptions) -> PackDraft:
    release = Release("ConceptARC", path, options)
    files = sorted(release.find(".json", "corpus", "MinimalTasks"), key=_set_of)
    for file in release.in_split(files, _set_of):
        # A minimal task is an attention check, so it must not lift its concept's score.
        concept = {"concept": file.absolute().parent.name} if _set_of(file) == "corpus" else {}
        add_puzzle(release, file, "conceptarc", {"set": _set_of(file), **concept})
    return release.finish("ConceptARC: ARC-format puzzles, by concept.", "corpus/ and MinimalTasks/")


def _set_of(file: Path) -> str:
    return "minimal" if file.stem.endswith("Minimal") or file.absolute().parent.name == "MinimalTasks" else "corpus"
