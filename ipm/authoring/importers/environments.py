"""Rows that name an environment: `"environment": {"name": ..., "hidden": ...}`."""

from typing import Any

from pydantic import ValidationError

from ipm.authoring.draft import Item, with_environment
from ipm.authoring.importers.rows import BadRow, Rows
from ipm.files import first_problem


def take_environments(rows: Rows) -> dict[int, dict[str, Any]]:
    """The environments, by row. They are taken out of the rows, so that nothing can show them to a model.

    Any other column of that name stays.
    """
    named = (row for row in rows.good if isinstance(given := row.values.get("environment"), dict) and "hidden" in given)
    return {row.place: row.values.pop("environment") for row in named}


def add_environment(item: Item, given: dict[str, Any] | None) -> Item:
    if not given:
        return item
    if unknown := given.keys() - {"name", "hidden", "setup"}:
        raise BadRow(f'an environment has no "{min(unknown)}"; give it "name", "hidden" and perhaps "setup"')
    try:
        return with_environment(item, given.get("name", ""), given["hidden"], given.get("setup", {}))
    except ValidationError as error:
        raise BadRow(f"the environment's {first_problem(error)}; mend it") from None
