"""What would change for clients if a stored version took another's place."""

from contextlib import suppress
from typing import Any

from logitd.common.errors import Damaged
from logitd.model.compatibility import changes
from logitd.store.store import Store, Version


def compatibility(store: Store, reference: str, against: str | None = None) -> dict[str, Any]:
    """`against` is by default the live version of the same name."""
    version = store.get(reference)
    other = store.get(against) if against else _live(store, version.name)
    found = list(changes(other.record.model, version.record.model)) if other else []
    return {
        "model": version.reference,
        "against": other.reference if other else None,
        "compatible": not any(change.is_breaking for change in found),
        "changes": [
            {"message": f"{clause[0].upper()}{clause[1:]}.", "breaking": is_breaking}
            for clause, is_breaking in found
        ],
    }


def _live(store: Store, name: str) -> Version | None:
    with suppress(Damaged):  # a damaged version has no clients to break
        if number := store.live(name):
            return store.get(f"{name}@{number}")
    return None
