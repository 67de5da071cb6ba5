"""The result of a real run agrees with its design, and with itself."""

from tests.support.compiler import ADD_ONE, run, words
from tests.support.pipelines import run_pipeline
from tilewright import journal
from tilewright.sim.engine.protocol import Span
from tilewright.sim.result import Activity, RunResult


def test_activities_are_numbered_as_the_engine_records_them():
    assert {a.name: a.value for a in Activity} == {s.name: s.value for s in Span if s < Span.KINDS}


def test_a_result_has_the_designs_buffers_words_and_waits(tmp_path, monkeypatch):
    for name, value in (("JOURNAL", str(tmp_path)), ("TIMELINE", "1"), ("DETAILS", "1")):
        monkeypatch.setenv(f"TILEWRIGHT_{name}", value)
    run(ADD_ONE, words(64))
    (result,) = journal.read(tmp_path, RunResult)
    (tile,) = (tile for tile in result.layout.tiles if tile.worker)
    assert result.finished and tile.tile == (0, 2)
    assert sorted(buffer.fifo for buffer in tile.buffers) == ["in", "in", "out", "out"]
    assert [agent.words for agent in result.agents if agent.kind == "channel"] == [64] * 4
    (core,) = (agent for agent in result.agents if agent.kind == "core")
    spans = list(result.timeline.spans(core))
    assert spans == sorted(spans)
    assert "an object from 'in'" in {span.awaited for span in spans}
    assert sum(s.end - s.start for s in spans if s.activity is Activity.BUSY) <= core.busy


def test_a_worker_that_never_releases_is_the_cause_and_not_what_it_waits_for(tmp_path, monkeypatch):
    for name, value in (("JOURNAL", str(tmp_path)), ("DETAILS", "1")):
        monkeypatch.setenv(f"TILEWRIGHT_{name}", value)
    run_pipeline(release_out=False)
    (result,) = journal.read(tmp_path, RunResult)
    (core,) = (agent for agent in result.agents if agent.kind == "core")
    assert [stall.agent for stall in result.stalls if stall.role == "cause"] == [core.id]
    assert [finding.kind for finding in result.findings] == ["deadlock"]
