"""What goes into a kernel object: the files that the preprocessor reads, and the flags."""

import shutil

import numpy as np
import pytest

from tests.support.core import run_clean
from tilewright import DesignError, InputError, configured, origins
from tilewright.diagnostics import Location
from tilewright.formats.debug_map import DebugMap, SequenceMap
from tilewright.hostcode.units import source_warnings
from tilewright.kernels import toolchain
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.sources import gather

STORE = '\nextern "C" void f(int *out) { *out = V; }\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "my $projèct #1").mkdir()
    monkeypatch.chdir(folder)
    return folder


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def made(*flags):
    return gather("k.cc", arch="aie2p", flags=flags)


def value_of(kernel):
    out = np.zeros(1, "i4")
    run_clean(KernelObject.from_bytes(kernel.to_bytes()), "f", out)
    return out[0]


def test_an_object_holds_what_the_preprocessor_reads(project, tmp_path):
    write(tmp_path, {"far/whole.h": "#define E 50000\n"})
    source = f"""#ifdef FAST
        #define H "fast.h"
        #else
        #define H "slow.h"
        #endif
        #include H
        #include <layer.h>
        #include "wide.h"
        #include "{(tmp_path / "far/whole.h").as_posix()}"
        #if __has_include("probed.h") && !__has_include("none.h")
        const unsigned char table[] = {{
        #embed "table.bin"
        }};
        #endif
        #define V (A + B + table[2] + D + E + F)"""
    files = {
        "k.cc": source + STORE,
        "fast.h": "#define A 1\n",
        "slow.h": "#define A 2\n",
        "one/layer.h": "#include_next <layer.h>\n",
        "one/two/layer.h": '#include "../../up.h"\n',
        "up.h": "#define B 20\n",
        "wide.h": "#define D 4000\r\n".encode("utf-16"),
        "probed.h": "",
        "forced.h": "#define F 600000\n",
        "table.bin": b"\r\n\xc8",
    }
    write(project, files)
    kernel = made("-DFAST", "-Ione", "-Ione/two", "-include", "forced.h")
    assert "slow.h" not in [source.path for source in kernel.sources]
    for name in files:
        (project / name).unlink()
    shutil.rmtree(tmp_path / "far")
    assert value_of(kernel) == 654221


def test_the_preprocessor_runs_again_only_when_its_answer_can_differ(project, monkeypatch):
    source = '#include "v.h"\n#if __has_include("sub/more.h")\n#include "sub/more.h"\n#endif\n'
    write(project, {"k.cc": source, "b/v.h": "// b", "a/other.h": ""})
    runs, run = [], toolchain.run_zig
    monkeypatch.setattr(toolchain, "run_zig", lambda *a, **k: runs.append(a) or run(*a, **k))

    def texts():
        return [source.text for source in made("-Ia", "-Ib").sources[1:]]

    assert texts() == texts() == ["// b"]
    assert len(runs) == 1
    write(project, {"a/v.h": "// a"})
    assert texts() == ["// a"]
    write(project, {"v.h": "// beside"})
    assert texts() == ["// beside"]
    write(project, {"b/sub/more.h": "// more"})
    assert texts() == ["// beside", "// more"]


def test_our_api_is_recorded_and_a_users_own_is_copied(project):
    write(project, {"k.cc": "#include <aie_api/aie.hpp>" + STORE})
    write(project, {"amd/aie_api/aie.hpp": '#include "v.hpp"', "amd/aie_api/v.hpp": "#define V 3"})
    ours = made(f"-I{toolchain.INCLUDE_DIR}")
    assert (ours.platform_headers, len(ours.sources)) == (("aie_api/aie.hpp",), 1)
    theirs = made(f"-I{toolchain.INCLUDE_DIR}", "-Iamd")
    assert (theirs.platform_headers, value_of(theirs)) == ((), 3)
    with configured(aie_api_dir="amd"):
        assert made() == theirs


def test_a_pointer_that_amds_api_leaves_to_the_core_loses_its_low_bits(project):
    api = """namespace aie::detail {
    template <typename T, unsigned Elems> struct vector_ldst_align { static const int value = 32; };
    namespace utils { template <unsigned Elems, typename T> T *floor_ptr(T *p) { return p; } }
    }"""
    kernel = """#include <aie_api/aie.hpp>
    using aie::detail::utils::floor_ptr;
    extern "C" void f(int *p) { *(v8int32 *)p = *(v8int32 *)floor_ptr<8>(p + 11); }
    """
    write(project, {"k.cc": kernel, "amd/aie_api/aie.hpp": api})
    numbers = np.arange(24, dtype=np.int32)
    run_clean(made("-Iamd"), "f", numbers)
    assert numbers[:8].tolist() == list(range(8, 16))


def test_bytes_name_no_folder_and_messages_still_do(tmp_path):
    stored = set()
    for folder in (tmp_path / "one", tmp_path / "much/deeper"):
        write(folder, {"src/k.cc": '#include "v.h"' + STORE, "inc/v.h": "#define V 1 / 0\n"})
        kernel = gather(folder / "src/k.cc", arch="aie2p", include_dirs=[folder / "inc"])
        where = Location(str(folder / "src/k.cc"), 2)
        debug = DebugMap((), (SequenceMap("s", "", location=where),))
        stored.add((kernel.to_bytes(), debug.to_bytes()))
        assert DebugMap.from_bytes(debug.to_bytes()) == debug
        assert source_warnings(kernel)[0].location.file == where.file
    assert len(stored) == 1
    assert origins.local(origins.tag("gone.cc", "text of no file")) == "gone.cc"


@pytest.mark.parametrize(
    ("flags", "holds"),
    [
        ("-funsigned-char", "char(200) > 0"),
        ("-fshort-enums", "sizeof(E) == 1"),
        ("-Wp,-DON=1", "ON"),
        ("-fwrapv", "*out + 2147483647 + one < *out + 2147483647"),
        ("-Ofast", "__FINITE_MATH_ONLY__"),
    ],
)
def test_flags_that_change_results_are_honoured(flags, holds):
    text = f"enum E {{ A }}; volatile int one = 1;\n#define V (__cplusplus == 201703 && ({holds}))"
    assert value_of(gather(text=text + STORE, arch="aie2p", flags=["-std=c++17", flags])) == 1


@pytest.mark.parametrize("flag", ["-ftrapv", "-fsanitize=address", "-m64", "-std=c++17"])
def test_flags_that_cannot_be_honoured_are_refused(flag):
    with pytest.raises(InputError, match=flag.replace("+", r"\+")):
        gather(text="#include <aie_api/aie.hpp>", arch="aie2p", flags=[flag])


def test_warnings_come_from_the_cache_too_and_can_be_errors(project):
    write(project, {"k.cc": 'extern "C" void f() {\n  int idle;\n}\n'})
    assert source_warnings(made()) == source_warnings(made("-Werror")) == []
    for _ in range(2):
        (warning,) = source_warnings(made("-Wall"))
        assert str(warning).startswith(f"{project / 'k.cc'}:2:7: warning[compiler]: unused var")
    with pytest.raises(DesignError, match="unused variable 'idle'"):
        source_warnings(made("-Wall", "-Werror"))


def test_a_plain_kernel_does_not_wait_for_the_compilers_runtime(monkeypatch, tmp_path):
    monkeypatch.delattr(toolchain, "_compiler_runtime")
    number = hash(tmp_path) % 10**9  # No cache has its library.
    assert value_of(gather(text=f"#define V {number}" + STORE, arch="aie2p")) == number


def test_host_code_has_the_compilers_runtime():
    text = "volatile double d = 2049.1; volatile __int128 n = 7;\n#define V int(_Float16(d))"
    assert value_of(gather(text=text + STORE, arch="aie2p")) == 2050
