"""Words the data that a run leaves half-way although it ends well. The next run would get it."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.diagnostics import Diagnostic, Location, Note
from tilewright.sim.engine.protocol import Slot, Wait
from tilewright.sim.findings.deadlock import Explainer
from tilewright.sim.findings.names import Names


def explain_leftover(names: Names, agent: int) -> Diagnostic | None:
    """`agent` is where the engine saw a sign of it."""
    explainer = Explainer(names)
    if finding := _hoarded(explainer):
        return finding
    if names.engine.place_of(agent)[1] == Slot.CORE:
        return _half_way(explainer, agent)
    if explainer.state(agent).wait == Wait.TASK:
        return _undrained(explainer, agent)
    return _stuck(explainer, agent)


def _finding(
    message: str, location: Location | None, notes: Sequence[Note], advice: str | None
) -> Diagnostic:
    location = location or next((note.location for note in notes), None)
    return Diagnostic(
        f"the run ended {message}", location, tuple(notes), advice, "leftover", "warning"
    )


def _hoarded(explainer: Explainer) -> Diagnostic | None:
    """A FIFO with objects waiting, whose consumer keeps the first ones for ever."""
    names, engine = explainer.names, explainer.engine
    for info in names.design.locks:
        number = engine.lock_number(info.tile, info.id)
        lock = engine.lock(number)
        if not (info.fifo and info.role == "full" and lock.value and lock.acquirer >= 0):
            continue
        free = explainer.graph.partner(number)
        if free is None or engine.place_of(lock.acquirer)[1] != Slot.CORE:
            continue
        if cause := explainer.never_released(free, lock.acquirer, 0):
            message = f"with objects in '{info.fifo}' that no worker took"
            return _finding(message, names.fifo_location(info.fifo), cause.notes, cause.help)
    return None


def _half_way(explainer: Explainer, core: int) -> Diagnostic:
    names, state = explainer.names, explainer.state(core)
    tile, info = explainer.engine.place_of(core)[0], names.lock_info(state.unanswered)
    source = f"'{info.fifo}'" if info and info.fifo else names.lock(state.unanswered)
    message = f"after {names.core(tile)} took input from {source} that has led to no result"
    advice = "make the worker's loops and the transfers agree on the number of objects"
    return _finding(message, names.site(tile, state.site).location, (), advice)


def _undrained(explainer: Explainer, channel: int) -> Diagnostic | None:
    places = {agent: explainer.engine.place_of(agent) for agent in explainer.graph.agents}
    fills = (a for a, (tile, slot) in places.items() if not tile.row and slot >= Slot.MM2S)
    if not any(explainer.state(fill).words for fill in fills):
        return None  # A design that only produces never runs dry.
    names, state = explainer.names, explainer.state(channel)
    name = names.channel(channel)
    location = names.op_location(state.op) or explainer.fifo_line(channel)
    message = f"with more data in {name} than the {state.words} words drained"
    return _finding(message, location, (), f"drain all that the workers put into {name}")


def _stuck(explainer: Explainer, channel: int) -> Diagnostic:
    names, state = explainer.names, explainer.state(channel)
    message = f"with data that {names.channel(channel)} could not deliver"
    if state.wait == Wait.STREAM_OUT:
        message = f"before {names.transfer(channel)}: {explainer.progress(channel)}"
    return _finding(message, names.op_location(state.op), *explainer.trace(channel, 1))
