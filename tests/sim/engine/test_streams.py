"""Packets, arbiters and control packets in the stream switches."""

import numpy as np

from tests.support.arrays import MM2S, S2MM, Bench, north, ramp, south, zeros
from tilewright.formats.control_packets import ControlPacket, Operation, encode_packets
from tilewright.target import Bundle, Port

CONTROL = Port(Bundle.CONTROL, 0)


def route(bench, tile, source, packet, dest, *, slot=0, arbiter=0, keep=None):
    bench.config += tile.packet_rule(source, slot, mask=31, value=packet, arbiter=arbiter, msel=0)
    bench.config.append(tile.packet_master(dest, arbiter, [0], keep))


def test_packets_from_one_channel_part_by_their_ids():
    bench = Bench()
    for n in range(2):
        route(bench, bench.shim, south(3), 5 + n, south(2 + n), slot=n, arbiter=n)
        bench.transfer(S2MM, 1 + n, 100, channel=n)
    for n, packet in enumerate((6, 5)):
        bench.transfer(MM2S, 0, 100, id=8 + n, offset=400 * n, packet_enable=1, packet_id=packet)
    _, first, second = bench.wait().wait(channel=1).run(ramp(200), zeros(100), zeros(100))
    assert np.array_equal(np.r_[second, first], ramp(200))


def test_packets_that_merge_stay_whole():
    bench = Bench()
    for channel, port in enumerate((3, 7)):
        route(bench, bench.shim, south(port), 1, south(2))
        bench.transfer(MM2S, channel, 900, channel=channel, repeat=2, packet_enable=1, packet_id=1)
    result = bench.transfer(S2MM, 2, 5400).wait().run(ramp(900), -ramp(900), zeros(5400))[2]
    packets = result.reshape(6, 900)
    assert np.array_equal(abs(packets), np.tile(ramp(900), (6, 1)))
    assert list(packets[:, 0]) == [1, -1] * 3  # The arbiter takes turns.


def test_a_kept_header_has_id_type_and_odd_parity():
    bench = Bench()
    route(bench, bench.shim, south(3), 3, south(2), keep=True)
    bench.transfer(MM2S, 0, 2, packet_enable=1, packet_id=3, packet_type=6).transfer(S2MM, 1, 3)
    assert list(bench.wait().run(ramp(2), zeros(3))[1].view(np.uint32)) == [0x80006003, 1, 2]


def test_control_packets_write_and_read_a_tiles_memory_and_locks():
    bench = Bench()
    route(bench, bench.shim, south(3), 9, north(0))
    route(bench, bench.memory, south(0), 9, CONTROL)
    route(bench, bench.memory, CONTROL, 2, south(0), arbiter=1)
    route(bench, bench.shim, north(0), 2, south(2), arbiter=1)
    lock = bench.memory.register("Lock5_value").offset
    packets = [
        ControlPacket(0x100, (11, 12, 13), packet_id=9),
        ControlPacket(lock, (7,), packet_id=9),
        ControlPacket(0x104, (), Operation.READ, 2, stream_id=2, packet_id=9),
        ControlPacket(lock, (), Operation.READ, 1, stream_id=2, packet_id=9),
    ]
    words = np.array(encode_packets(packets), np.uint32)
    bench.transfer(MM2S, 0, len(words)).transfer(S2MM, 1, 3).wait()
    assert list(bench.run(words, zeros(3))[1]) == [12, 13, 7]
