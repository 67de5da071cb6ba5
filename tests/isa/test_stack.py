import random

from tests.support.isa import RETURN, SLOTS, TARGET, call, code_of, function, startup
from tilewright.isa import Code, check_stack, stack_depth


def depth_of(text, entry="main"):
    return stack_depth(code_of(text), entry)


def test_the_depth_is_that_of_the_deepest_chain():
    main = function("main", 64, call("wide") + call("deep"))
    others = function("wide", 128) + function("deep", 32, call("leaf")) + function("leaf", 160)
    depth = depth_of(startup() + main + others, "start")
    assert (depth.bytes, depth.base, depth.problem) == (256, 0x70000, None)
    assert depth.path() == "'start' (0) > 'main' (64) > 'deep' (32) > 'leaf' (160)"


def test_a_call_counts_the_stack_as_it_is_after_the_delay_slots():
    late = "jl #leaf\n" + "nop\n" * 4 + "paddb [sp], #64\npaddb [sp], #-64\n"
    assert depth_of(function("main", body=late) + function("leaf", 32)).bytes == 96


def test_a_tail_call_reuses_the_frame():
    main = function("main", 64, returns=f"j #leaf\n{SLOTS}")
    assert depth_of(main + function("leaf", 96)).bytes == 96


def test_a_frame_made_through_a_pointer_is_followed():
    enter = "mov p7, sp\nmov p0, sp\nmovxm m0, #4096\npadda [p0], m0\nmov sp, p0\n"
    main = function("main", body=enter + call("leaf") + "mov sp, p7\n" + call("leaf"))
    depth = depth_of(main + function("leaf", 32))
    assert (depth.bytes, depth.problem) == (4128, None)


def test_what_follows_a_call_that_never_returns_is_not_reached():
    main = function("main", 32, returns="paddb [sp], #32\n" + call("stop"))
    text = main + function("next", 512) + function("stop", returns="done\n")
    assert depth_of(text).bytes == 32


def test_a_call_through_a_pointer_may_reach_each_function_whose_address_is_taken():
    main = function("main", 32, f"jl p0\n{SLOTS}")
    text = main + function("a", 64) + function("b", 128) + function("c", 512)
    assert depth_of(text + ".data\n.word a, b").bytes == 160
    assert "unknown code" in depth_of(text).problem


def test_recursion_and_a_varying_frame_are_named():
    cycle = function("main", 32, call("other")) + function("other", 32, call("main"))
    assert depth_of(cycle).recursive and "'main'" in depth_of(cycle).problem
    growing = f"again:\npaddb [sp], #32\njnz r0, #again\n{SLOTS}"
    assert "varies" in depth_of(function("main", body=growing)).problem
    assert "unknown code" in depth_of(function("main", body=call("elsewhere"))).problem


def test_a_long_chain_needs_no_deep_python_stack():
    chain = "".join(function(f"f{n}", 32, call(f"f{n + 1}")) for n in range(1200))
    assert depth_of(chain + function("f1200"), "f0").bytes == 32 * 1200


def test_random_call_graphs_give_their_longest_path_with_or_without_symbols():
    generator = random.Random(7)
    for _ in range(25):
        needs, text = {}, ""
        for n in reversed(range(8)):
            frame = 32 * generator.randrange(8)
            callees = generator.sample(sorted(needs), min(len(needs), generator.randrange(3)))
            needs[n] = frame + max((needs[callee] for callee in callees), default=0)
            body = "".join(
                f"jz r0, #.L{n}_{c}\n{SLOTS}{call(f'f{c}')}.L{n}_{c}:\n" for c in callees
            )
            text += function(f"f{n}", frame, body)
        code = code_of(startup("f0") + text)
        assert stack_depth(code, "start").bytes == needs[0]
        assert stack_depth(Code(TARGET, code.segments)).bytes == needs[0]


def test_an_overflow_names_its_victim_and_the_size_needed():
    code = Code(TARGET, code_of(startup() + function("main", 1216)).segments)
    finding = check_stack(code, {0x70400: "the buffer 'in'", 0x74000: "the buffer 'out'"})
    assert finding.message == "the stack needs 1216 bytes, and has room for 1024"
    assert "the buffer 'in'" in str(code.diagnostic(finding))
    assert finding.help == "set stack_size to at least 1216"
    assert str(code.bundle(finding.address)) == "paddb [sp], #0x4c0"
    assert check_stack(code, {0x70000 + 1216: "the buffer 'in'"}) is None


def test_an_address_that_the_code_loads_bounds_the_stack():
    text = startup() + function("main", 1216, "movxm p0, #0x70400\n", RETURN)
    finding = check_stack(Code(TARGET, code_of(text).segments), {})
    assert "room for 1024" in finding.message
