"""Rules for tiles, cores, buffers, locks and cascades."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerType, MemRefType, ModuleOp, f32
from xdsl.ir import Operation

from tilewright.ir.builder import ancestor, body_of, children, users
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import LockAction
from tilewright.ir.locations import error, note
from tilewright.ir.types import bits_of, byte_size
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.target import Arch, Bundle, TileKind

SHIMS = (TileKind.SHIM, TileKind.SHIM_PL)
KIND_WORDS = {
    TileKind.CORE: "a core tile",
    TileKind.MEMORY: "a memory tile",
    TileKind.SHIM: "a shim with a DMA",
    TileKind.SHIM_PL: "a shim without a DMA",
}
_KINDS_FOR: dict[type, tuple[TileKind, ...]] = {
    aie.CoreOp: (TileKind.CORE,),
    aie.MemOp: (TileKind.CORE,),
    aie.ConfigureCascadeOp: (TileKind.CORE,),
    aiex.CoreResetOp: (TileKind.CORE,),
    aie.MemTileDMAOp: (TileKind.MEMORY,),
    aie.BufferOp: (TileKind.CORE, TileKind.MEMORY),
    aiex.DmaChannelResetOp: (TileKind.CORE, TileKind.MEMORY),
    aie.ShimDMAOp: (TileKind.SHIM,),
    aie.ShimMuxOp: SHIMS,
}


@rule(aie.TileOp, aie.LogicalTileOp)
def _tile_exists(op: aie.AnyTile, scope: Scope) -> None:
    target = aie.target_of(op)
    for what, number, count in (("column", op.col, target.columns), ("row", op.row, target.rows)):
        if number is not None and number >= count:
            raise error(
                op, f"the {what} is {number}, but {target.name} has {what}s 0 to {count - 1}"
            )
    fixed = op.col is not None and op.row is not None
    if not any(not fixed or tile == (op.col, op.row) for tile in target.tiles(op.kind)):
        where = ", ".join("?" if number is None else str(number) for number in (op.col, op.row))
        raise error(op, f"no tile of {target.name} at ({where}) is {KIND_WORDS[op.kind]}")
    if op.allocation_scheme is not None and op.kind in SHIMS:
        raise error(op, "a shim has no memory, so it cannot have an allocation scheme")
    if sum(isinstance(user, aie.SwitchboxOp) for user in users(op.result)) > 1:
        raise error(op, "this tile has more than one aie.switchbox")


@rule(aie.DeviceOp)
def _one_core_to_a_tile(device: aie.DeviceOp, scope: Scope) -> None:
    first: dict[object, aie.CoreOp] = {}
    for core in children(device, aie.CoreOp):
        tile = aie.tile_op(core.tile)
        place = tile if tile.col is None or tile.row is None else (tile.col, tile.row)
        if (other := first.setdefault(place, core)) is not core:
            which = "this tile" if place is tile else f"tile {place}"
            hint = "give each worker a tile of its own"
            raise error(
                core, f"{which} already has a core", note(other, "it is this one"), help=hint
            )


@rule(aie.OnTile)
def _suits_its_tile(op: aie.OnTile, scope: Scope) -> None:
    if not isinstance(tile := op.tile.owner, aie.AnyTile):
        raise error(op, f"the first operand of {op.name} must be a tile")
    allowed = _KINDS_FOR.get(type(op), tuple(TileKind))
    if tile.kind not in allowed:
        wanted = " or ".join(KIND_WORDS[kind] for kind in allowed)
        raise error(op, f"{op.name} needs {wanted}, but this is {KIND_WORDS[tile.kind]}")


@rule(aie.CoreOp)
def _core(op: aie.CoreOp, scope: Scope) -> None:
    if body_of(op).is_empty:
        raise error(op, "a core's body must end with aie.end")
    if op.elf_file and not isinstance(body_of(op).first_op, aie.EndOp):
        raise error(op, "a core with an elf_file has its program there, so its body must be empty")
    if op.link_with and (op.link_files is not None or op.link_merge_files is not None):
        raise error(op, "a core names its objects with link_with or with link_files, not both")
    for both in set(op.link_files or ()) & set(op.link_merge_files or ()):
        raise error(op, f"'{both}' is both linked and merged into this core")
    if op.stack_bytes >= (size := aie.target_of(op).limits(TileKind.CORE).memory_size):
        raise error(
            op, f"a stack of {op.stack_bytes} bytes leaves none of the tile's {size} for buffers"
        )


def _user_tile(user: Operation) -> aie.AnyTile | None:
    """The tile whose core or DMA runs `user`."""
    owner: Operation | None = user
    while owner is not None and not isinstance(owner, aie.OnTile | aiex.DMAConfigureTaskOp):
        owner = owner.parent_op()
    return None if owner is None else aie.tile_op(owner.tile)


@rule(aie.BufferOp, aie.LockOp)
def _users_can_reach(op: aie.BufferOp | aie.LockOp, scope: Scope) -> None:
    home, target = aie.tile_op(op.tile), aie.target_of(op)
    if not isinstance(home, aie.TileOp):
        return
    what = f"{op.name.removeprefix('aie.')} of tile {home.position}"
    for user in users(op.result):
        if isinstance(user.parent_op(), aie.DeviceOp | ModuleOp | aie.RuntimeSequenceOp):
            continue
        tile = _user_tile(user)
        if (
            tile is None
            and not ancestor(user, aie.BDChainOp)
            and not ancestor(user, aie.RuntimeSequenceOp)
        ):
            raise error(op, f"this {what} is used outside any tile", note(user, "it is used here"))
        if isinstance(tile, aie.TileOp) and not target.shares_memory(tile.position, home.position):
            message = f"this {what} is used on tile {tile.position}, which cannot reach it"
            raise error(op, message, note(user, "it is used here"))


@rule(aie.BufferOp)
def _buffer(op: aie.BufferOp, scope: Scope) -> None:
    type_ = op.result.type
    if not isinstance(type_, MemRefType) or not type_.has_static_shape():
        raise error(op, f"a buffer must be a memref of fixed shape, not {type_}")
    byte_size(type_)
    if op.initial_value is not None and len(op.initial_value) != type_.element_count():
        message = f"the initial value must have the buffer's {type_.element_count()} elements"
        raise error(op, message)


@rule(aie.LockOp)
def _lock(op: aie.LockOp, scope: Scope) -> None:
    limits = aie.target_of(op).limits(aie.tile_op(op.tile).kind)
    if op.lockID is not None and op.lockID >= limits.locks:
        raise error(
            op, f"the lock id is {op.lockID}, but this tile has locks 0 to {limits.locks - 1}"
        )


@rule(aie.UseLockOp)
def _use_lock(op: aie.UseLockOp, scope: Scope) -> None:
    parent, arch = op.parent_op(), aie.target_of(op).arch
    if isinstance(parent, aie.DeviceOp | ModuleOp):
        raise error(op, "a lock can be used only by a core or a DMA")
    if op.action is LockAction.AcquireGreaterEqual and arch is Arch.AIE1:
        raise error(
            op, "the locks of this device are binary, so AcquireGreaterEqual is not available"
        )
    if not isinstance(parent, aie.TileDMA | aie.DMAOp):
        return
    if not isinstance(op.value, int):
        raise error(op, "the value of a descriptor's lock must be a constant")
    program = parent if isinstance(parent, aie.TileDMA) else parent.parent_op()
    lock = op.lock.owner
    if (
        isinstance(program, aie.MemOp)
        and isinstance(lock, aie.LockOp)
        and lock.tile is not program.tile
    ):
        raise error(op, "the DMA of a core tile can use only the locks of its own tile")
    assert op.parent is not None
    if arch is Arch.AIE1 and any(
        isinstance(o, aie.UseLockOp) and o.lock is not op.lock for o in op.parent.ops
    ):
        raise error(op, "on this device, a descriptor acquires and releases one and the same lock")


@rule(aie.GetStreamOp, aie.PutStreamOp)
def _stream(op: aie.GetStreamOp | aie.PutStreamOp, scope: Scope) -> None:
    type_ = (op.result if isinstance(op, aie.GetStreamOp) else op.stream_value).type
    if type_ not in (f32, IntegerType(32), IntegerType(128)):
        raise error(op, f"a stream carries i32, f32 or i128, not {type_}")
    if not ancestor(op, aie.CoreOp) and not ancestor(op, func.FuncOp):
        raise error(op, f"{op.name} can stand only in a core")


@rule(aie.GetCascadeOp, aie.PutCascadeOp)
def _cascade_value(op: aie.GetCascadeOp | aie.PutCascadeOp, scope: Scope) -> None:
    type_ = (op.result if isinstance(op, aie.GetCascadeOp) else op.cascade_value).type
    if bits_of(type_) != (wanted := aie.target_of(op).cascade_bits):
        raise error(op, f"the cascade is {wanted} bits wide, and {type_} has {bits_of(type_)}")


@rule(aie.CascadeFlowOp)
def _cascade_flow(op: aie.CascadeFlowOp, scope: Scope) -> None:
    source, dest = aie.tile_op(op.source_tile), aie.tile_op(op.dest_tile)
    for tile in (source, dest):
        if tile.kind is not TileKind.CORE:
            raise error(op, f"only core tiles have a cascade, and this is {KIND_WORDS[tile.kind]}")
    if isinstance(source, aie.TileOp) and isinstance(dest, aie.TileOp):
        if abs(source.col - dest.col) + abs(source.row - dest.row) != 1:
            raise error(
                op, f"a cascade joins neighbours, and {source.position} and {dest.position} are not"
            )


@rule(aie.ConfigureCascadeOp)
def _cascade_sides(op: aie.ConfigureCascadeOp, scope: Scope) -> None:
    if isinstance(op.tile.owner, aie.LogicalTileOp):
        raise error(op, "cascade sides can be set only on a tile that has a place")
    if aie.target_of(op).arch is Arch.AIE1:
        raise error(op, "the cascade of this device cannot be configured")
    if op.inputDir not in (Bundle.NORTH, Bundle.WEST) or op.outputDir not in (
        Bundle.SOUTH,
        Bundle.EAST,
    ):
        raise error(op, "a cascade comes in from North or West, and goes out to South or East")


@rule(func.CallOp)
def _call(op: func.CallOp, scope: Scope) -> None:
    name = REFERENCE.decode(op.callee)
    callee = scope.symbols(op).need(op, name, func.FuncOp)
    signature = callee.function_type
    for what, given, wanted in (
        ("arguments", op.operand_types, signature.inputs.data),
        ("results", op.result_types, signature.outputs.data),
    ):
        if tuple(given) != wanted:
            here, there = (", ".join(map(str, types)) for types in (given, wanted))
            message = (
                f"this call of '{name}' has the {what} ({here}), but it is declared with ({there})"
            )
            raise error(op, message, note(callee, "it is declared here"))
