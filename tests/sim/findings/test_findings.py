"""Each kind of finding, with a design that has the fault and a twin that has not."""

import _thread
import gc
import threading

import pytest

from tests.support.arrays import MM2S, OWN_LOCKS, OWN_MEMORY, S2MM, Bench, ramp, south, zeros
from tests.support.pipelines import ADD_ONE, line_of, run_pipeline
from tilewright import DesignError, collect_findings
from tilewright.formats.transaction import CustomOp
from tilewright.target import BufferDescriptor, Write


def findings_of(bench, *arrays):
    gc.collect()  # The context of an earlier test would warn whenever it is freed.
    with collect_findings() as found:
        try:
            bench.run(*arrays)
        except DesignError as error:
            assert found[-1] == error.diagnostic
    return found


def summary(findings):
    return [(finding.kind, finding.severity) for finding in findings]


def copy(words, *, offset=0):
    return (
        Bench().loop_back().transfer(MM2S, 0, words).transfer(S2MM, 1, words, offset=offset).wait()
    )


def test_a_drain_past_its_buffer_is_an_error():
    (finding,) = findings_of(copy(1024, offset=16), ramp(1024), zeros(1024))
    assert (finding.kind, finding.severity) == ("out-of-bounds", "error")
    assert finding.message.endswith("writes bytes 16 to 4112 of argument 1, which has 4096 bytes")
    assert findings_of(copy(1024, offset=16), ramp(1024), zeros(1028)) == []


def test_a_drain_that_stays_in_its_buffers_last_page_works_on_hardware_so_is_a_warning():
    assert summary(findings_of(copy(64), ramp(64), zeros(60))) == [("out-of-bounds", "warning")]


def test_a_fill_past_its_buffer_is_a_warning():
    assert summary(findings_of(copy(64), ramp(60), zeros(64))) == [("out-of-bounds", "warning")]


def test_a_drain_that_starts_outside_every_buffer_is_an_error():
    found = findings_of(copy(4, offset=1 << 16), ramp(4), zeros(4))
    assert summary(found) == [("out-of-bounds", "error")]


def test_a_transfer_that_the_configuration_starts_is_checked_too():
    bench = Bench().loop_back()
    bench.config.append(bench.shim.descriptor(9, BufferDescriptor(address=0x12340000, length=4)))
    bench.config.append(bench.shim.push_task(MM2S, 0, 9))
    found = findings_of(bench.transfer(S2MM, 0, 4).wait(), zeros(4))
    assert summary(found) == [("out-of-bounds", "warning")]
    assert "0x12340000, where there is no buffer" in found[0].message


def test_a_descriptor_longer_than_its_buffer_is_harmless_until_data_gets_there():
    bench = Bench().loop_back().transfer(S2MM, 1, 1000).transfer(MM2S, 0, 8, token=True).wait(MM2S)
    assert summary(findings_of(bench, ramp(8), zeros(8))) == [("unawaited", "warning")]


@pytest.mark.parametrize(("family", "kinds"), [("npu1", []), ("npu2", ["out-of-bounds"])])
def test_only_npu1_lets_the_first_memory_tile_use_its_west_window(family, kinds, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", family)
    bench = Bench(f"{family}_1col").through_memory(8, into={"address": 0})
    found = findings_of(bench.transfer(MM2S, 0, 8).transfer(S2MM, 1, 8).wait(), ramp(8), zeros(8))
    assert [finding.kind for finding in found] == kinds


def test_a_missing_argument_is_named():
    (finding,) = findings_of(copy(4), ramp(4))
    assert finding.message.endswith("writes argument 1, and the run was given 1 buffer")


def test_a_warning_is_printed_once_but_collected_in_every_run(capsys):
    bench = copy(64)
    for _ in range(2):
        bench.run(ramp(60), zeros(64))
    assert capsys.readouterr().err.count("warning[out-of-bounds]") == 1
    assert len(findings_of(bench, ramp(60), zeros(64))) == 1


def test_strict_makes_a_warning_stop_the_run(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_STRICT", "1")
    with pytest.raises(DesignError, match=r"error\[out-of-bounds\]"):
        copy(64).run(ramp(60), zeros(64))


def pushes(count, words, wait_every=0):
    bench = Bench().loop_back().transfer(S2MM, 1, count * words, id=15)
    for n in range(count):
        waits = bool(wait_every) and (n + 1) % wait_every == 0
        bench.transfer(MM2S, 0, words, id=n, offset=4 * words * n, token=waits)
        if waits:
            bench.wait(MM2S)
    return bench.wait(), ramp(count * words), zeros(count * words)


def test_the_first_push_that_can_be_lost_is_named_even_if_the_channel_keeps_up():
    bench, given, taken = pushes(14, 256)
    (finding,) = findings_of(bench, given, taken)
    assert (finding.kind, finding.severity) == ("queue-overflow", "warning")
    assert finding.message.startswith("the sixth push in a row onto MM2S channel 0 of tile (0, 0)")
    with collect_findings():
        assert bench.run(given, taken)[1].tolist() == given.tolist()
    assert findings_of(*pushes(14, 65536, wait_every=4)) == []


@pytest.mark.parametrize("seed", ["0", "1"])
def test_a_push_onto_a_full_queue_is_lost(monkeypatch, seed):
    monkeypatch.setenv("TILEWRIGHT_SEED", seed)
    assert findings_of(*pushes(5, 65536)) == []
    lost, hang = findings_of(*pushes(6, 65536))
    assert lost.kind == "queue-overflow" and "is lost" in lost.message
    assert hang.kind == "deadlock" and "is lost" in hang.notes[-1].message


@pytest.mark.parametrize(("words", "second"), [(8, 1), (65536, 2)])
def test_a_queued_task_gets_the_descriptor_that_is_there_when_it_starts(words, second):
    bench = Bench().loop_back().transfer(S2MM, 1, 3 * words)
    for n in range(3):
        bench.transfer(MM2S, 0, words, id=5, offset=4 * words * n)
    with collect_findings() as found:
        moved = bench.wait().run(ramp(3 * words), zeros(3 * words))[1]
    assert summary(found) == [("bd-in-use", "warning")]
    assert moved[::words].tolist() == [1, 1 + second * words, 1 + 2 * words]


@pytest.mark.parametrize("waits", [False, True])
def test_a_descriptor_may_be_rewritten_only_after_a_wait(waits):
    bench = Bench().loop_back().transfer(S2MM, 1, 200).transfer(MM2S, 0, 100, id=5, token=waits)
    if waits:
        bench.wait(MM2S)
    found = findings_of(
        bench.transfer(MM2S, 0, 100, id=5, offset=400).wait(), ramp(200), zeros(200)
    )
    assert summary(found) == ([] if waits else [("bd-in-use", "warning")])
    assert waits or found[0].message.startswith("descriptor 5 of tile (0, 0) is rewritten")


@pytest.mark.parametrize(("releases", "kinds"), [(63, []), (64, ["lock-overflow"])])
def test_a_lock_counts_to_63(releases, kinds):
    bench = Bench()
    descriptor = BufferDescriptor(address=OWN_MEMORY, release_id=OWN_LOCKS + 3, release_value=1)
    bench.ops += [
        bench.memory.descriptor(0, descriptor),
        bench.memory.push_task(S2MM, 0, 0, repeat_count=releases - 1),
    ]
    found = findings_of(bench)
    assert [finding.kind for finding in found] == kinds
    assert all("takes lock 3 of tile (0, 1) to 64" in finding.message for finding in found)


def two_rules(first, second, packet):
    bench = Bench()
    for slot, (mask, value) in enumerate((first, second)):
        bench.config += bench.shim.packet_rule(
            south(3), slot, mask=mask, value=value, arbiter=slot, msel=0
        )
        bench.config.append(bench.shim.packet_master(south(2 + slot), slot, [0]))
    bench.transfer(S2MM, 1, 8).transfer(S2MM, 2, 8, channel=1)
    bench.transfer(MM2S, 0, 8, token=True, packet_enable=1, packet_id=packet).wait(MM2S)
    return [f for f in findings_of(bench, ramp(8), zeros(8), zeros(8)) if f.kind != "unawaited"]


def test_a_rule_that_an_earlier_one_shadows_is_named():
    (finding,) = two_rules((26, 10), (24, 8), 14)
    assert (finding.kind, finding.severity) == ("shadowed-route", "warning")
    assert "packet 14 matches rule 1 (mask 24, value 8)" in finding.message
    assert "rule 0 (mask 26, value 10) comes first" in finding.message
    assert two_rules((31, 10), (24, 8), 14) == []


def test_a_packet_that_matches_no_rule_is_named():
    assert "packet 3 from" in two_rules((31, 10), (24, 8), 3)[0].message


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (Write(0x230FF0, 1), "0x30ff0"),
        (Write(0x232010, 1), "Debug_Control0"),
        (CustomOp(0x83, (1,)), "0x83"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(op, words):
    bench = Bench()
    bench.ops.append(op)
    (finding,) = findings_of(bench)
    assert finding.kind == "unmodelled" and words in finding.message


def test_bytes_that_are_no_machine_code_are_refused():
    bench = Bench()
    bench.config += [bench.core.program(bytes(range(64))), bench.core.enable_core()]
    (finding,) = findings_of(bench)
    assert finding.kind == "unmodelled" and "that are no AIE2P bundle" in finding.message


def test_a_run_of_over_two_seconds_gets_a_warning():
    def repeats(count):
        bench = Bench().loop_back()
        for _ in range(count):
            bench.transfer(MM2S, 0, 1 << 16, repeat=255, burst=3).transfer(
                S2MM, 1, 1 << 16, repeat=255, burst=3
            ).wait()
        return findings_of(bench, ramp(1 << 16), zeros(1 << 16))

    (finding,) = repeats(225)
    assert (finding.kind, finding.severity) == ("watchdog", "warning")
    assert "an estimated 2.1 s" in finding.message
    assert repeats(2) == []


SPIN = ADD_ONE.replace("  for (", "  while (*(volatile int32_t *)in != -1) {}\n  for (")


def test_a_spinning_kernel_is_stopped_at_its_line(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_WATCHDOG", "0.2")
    _, (finding,) = run_pipeline(kernel=SPIN)
    assert (finding.kind, finding.severity, finding.location.line) == ("watchdog", "error", 4)
    assert "tile (0, 2) has computed for 0.2 s" in finding.message
    assert line_of(finding.notes[0]).startswith("kernel(")


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_a_spinning_kernel(monkeypatch):
    from tilewright.sim.watchdog import Watchdog

    def interrupt(self, names):
        threading.Thread(target=_thread.interrupt_main).start()

    monkeypatch.setattr(Watchdog, "look", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_pipeline(kernel=SPIN)


def test_a_kernel_built_for_a_larger_object_is_stopped():
    finding = run_pipeline(kernel_words=512)[1][-1]
    assert (finding.kind, finding.severity, finding.location.line) == ("out-of-bounds", "error", 5)
    assert "at offset 1024 of 'out_buff_0', which has 1024 bytes" in finding.message


def test_an_object_that_is_sent_half_written_is_named():
    _, (finding,) = run_pipeline(kernel_words=128)
    assert (finding.kind, finding.severity) == ("uninitialized", "warning")
    assert finding.message.endswith("256 words from 'out_buff_0', and nothing has written word 128")


def test_accumulating_into_an_object_that_was_never_zeroed_is_named():
    _, (finding,) = run_pipeline(kernel=ADD_ONE.replace("out[i] =", "out[i] +="))
    assert (finding.kind, finding.location.line) == ("uninitialized", 5)


def test_a_store_after_the_release_names_both_lines():
    _, (finding,) = run_pipeline(late_store=True)
    assert (finding.kind, finding.severity) == ("not-held", "warning")
    assert (line_of(finding), line_of(finding.notes[0])) == ("y[0] = 7", "sink.release(1)")


def test_a_division_by_zero_leaves_python_and_the_next_run_alive():
    assert not run_pipeline(kernel=ADD_ONE.replace("+ 1;", "/ (in[1] - in[i]);"))[0]
    assert run_pipeline() == (True, [])
