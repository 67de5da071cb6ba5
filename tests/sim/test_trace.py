"""Trace units send packets that the decoder of real captures reads."""

import random

import numpy as np

from aie.utils.trace import frames
from tests.support.arrays import MM2S, S2MM, Bench, ramp, south, zeros
from tilewright.formats.trace_frames import FrameWriter
from tilewright.target import Bundle, Port
from tilewright.target.events import TRACE_PACKET_TYPES, events


def cycles_by_slot(words, packet_type, tile):
    """The cycles since the start in which each slot fired."""
    packets = frames.trace_pkts_de_interleave([f"{word:08x}" for word in words])
    commands = frames.convert_to_commands(frames.convert_to_byte_stream(packets))
    fired, now, last = [[] for _ in range(8)], 0, None
    for command in commands[packet_type][f"{tile[1]},{tile[0]}"]:
        if "cycles" not in command and "repeats" not in command:
            continue
        last = command if "cycles" in command else last
        for _ in range(command.get("repeats", 1)):
            now += last["cycles"]
            for slot in (value for key, value in last.items() if key.startswith("event")):
                fired[slot].append(now)
            now += 1
    return fired


def test_frames_of_every_form_decode_to_the_same_cycles():
    rng, writer, now = random.Random(3), FrameWriter(), 0
    expected = [[] for _ in range(8)]
    writer.start(12345)
    for _ in range(300):
        slots = rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
        gap, length = rng.choice([0, 15, 16, 1023, 1024, 200000]), rng.choice([1, 2, 17, 18, 1100])
        writer.events(slots, gap, length)
        for slot in range(8):
            expected[slot] += range(now + gap, now + gap + length) if slots >> slot & 1 else []
        now += gap + length
    assert cycles_by_slot(writer.packets(0x00220001), 0, (1, 2)) == expected


def test_a_memory_tile_traces_its_channels_from_a_broadcast_to_the_next():
    bench = Bench().through_memory(100)
    shim, tile = bench.shim, bench.memory
    ours, shims = (events(bench.device.arch, module) for module in ("memory_tile", "shim"))
    bench.config += tile.connect(Port(Bundle.TRACE, 0), south(1))
    bench.config += shim.connect(Port(Bundle.NORTH, 1), south(3))
    slots = ("DMA_S2MM_SEL0_FINISHED_BD", "PORT_RUNNING_0", "DMA_MM2S_SEL0_STALLED_LOCK")
    bench.ops += [
        tile.write(
            "Trace_Control0",
            Trace_Start_Event=ours["BROADCAST_15"],
            Trace_Stop_Event=ours["BROADCAST_14"],
        ),
        tile.write("Trace_Control1", ID=1, Packet_Type=TRACE_PACKET_TYPES["memory_tile"]),
        tile.write("Trace_Event0", **{f"Trace_Event{n}": ours[e] for n, e in enumerate(slots)}),
        tile.write("Stream_Switch_Event_Port_Selection_0", Port_0_Master_Slave=1, Port_0_ID=0),
        shim.write("Event_Broadcast15_A", Event=shims["USER_EVENT_1"]),
        shim.write("Event_Broadcast14_A", Event=shims["USER_EVENT_0"]),
    ]
    bench.transfer(S2MM, 2, 256, channel=1, token=False)
    for event in ("USER_EVENT_1", "USER_EVENT_0"):  # The second copy comes after the stop.
        bench.ops.append(shim.write("Event_Generate", Event=shims[event]))
        bench.transfer(MM2S, 0, 500).transfer(S2MM, 1, 500).wait()
    words = bench.run(ramp(500), zeros(500), zeros(256))[2].view(np.uint32)
    finished, running, stalled, *_ = cycles_by_slot(np.trim_zeros(words), 3, (0, 1))
    assert (len(finished), len(running)) == (5, 500)
    assert finished[0] - running[0] in range(100, 110) and len(stalled) > 500
