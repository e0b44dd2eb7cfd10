"""Why `activate=auto` holds a version back, and what its summary then says."""

from logitd.model.compatibility import breaking_change
from logitd.model.file.soundness import Unsound
from logitd.model.record import Message, Record
from logitd.model.reports.chance import BASELINE, CHANCE, about_usefulness, beats_chance

_HELD_BACK = "not_activated"


def with_fresh_verdict(record: Record) -> Record:
    """The record with this release's warnings about its usefulness, in place of any that it came with."""
    kept = [note for note in record.report.warnings if note.code not in (_HELD_BACK, CHANCE, BASELINE)]
    try:
        return record.reporting(warnings=[*kept, *about_usefulness(record)])
    except (LookupError, TypeError, ValueError, ArithmeticError):  # a file's metrics have no fixed schema
        raise Unsound("invalid_model", "It is not a sound logitd model: its metrics are malformed.") from None


def hold_back_warning(live_reference: str, live: Record, new: Record) -> Message | None:
    """The message is stored for good, so it tells what happened then, and not what is live now."""
    reason, remedy = breaking_change(live.model, new.model), "once clients are ready"
    if not beats_chance(new) and beats_chance(live):
        reason = "it cannot be told from chance, and that version can" + (f", and {reason}" if reason else "")
        remedy = "to serve it anyway"
    if not reason:
        return None
    message = (
        f"This version was stored, but did not replace {live_reference}, since {reason}. "
        f"Promote it, or train with activate=true, {remedy}."
    )
    return Message(code=_HELD_BACK, message=message)


def shown_warnings(warnings: list[dict[str, str]], is_live: bool) -> list[dict[str, str]]:
    """A live version is no longer held back. The first release wrote that the other version "stays live"."""
    shown = []
    for warning in warnings:
        if warning["code"] != _HELD_BACK:
            shown.append(warning)
        elif not is_live:
            message = warning["message"].replace(" stays live, since", " stayed live at the time, since", 1)
            shown.append(warning | {"message": message})
    return shown
