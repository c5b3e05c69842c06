"""An index is the same whatever the number of threads, and however its DWARF was inflated."""

import random
import resource
import struct
import subprocess
from pathlib import Path

import pytest

from tests.bench.corpus import build_id, debug_file
from tests.elf.programs import CLANG, FIXTURES, GCC, Workshop
from tests.oracle import llvm
from tests.support.daemon import PROGRAMS, Daemon, run

CONVERT = PROGRAMS / "tests/threads/convert"
LIBC = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
SOURCES = ["names.cc", "cold.c", "far.c"]


@pytest.fixture
def shop(tmp_path):
    with Daemon(tmp_path / "store") as daemon:
        yield Workshop(tmp_path, daemon)


def convert(threads, *files, **options):
    return subprocess.run([CONVERT, str(threads), *files], capture_output=True, **options)


def index_of(*files):
    """The index, having checked that every number of threads gives it."""
    first, *others = (convert(threads, *files, check=True).stdout for threads in (1, 2, 7))
    assert all(other == first for other in others)
    return first


def libc_with(folder, compression):
    """The C library's debug file, which has thousands of units and megabytes of .debug_info."""
    file = folder / f"libc-{compression}"
    plain = folder / "libc-none"
    llvm.tool("objcopy", "--decompress-debug-sections", debug_file(Path("/"), LIBC), plain)
    if file != plain:
        llvm.tool("objcopy", f"--compress-debug-sections={compression}", plain, file)
    return file


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return libc_with(tmp_path_factory.mktemp("plain"), "none")


@pytest.fixture(scope="module")
def deflated(tmp_path_factory):
    return libc_with(tmp_path_factory.mktemp("deflated"), "zlib")


def build(shop, command):
    """Only the first source keeps its `main`. Any .dwo files lie in the shop's folder."""
    for number, source in enumerate(SOURCES):
        flags = ["-O2", "-g", "-fno-exceptions", *([f"-Dmain=main{number}"] if number else [])]
        run(*command.split(), *flags, "-c", FIXTURES / source, cwd=shop.folder)
    return shop.build(command, *sorted(shop.folder.glob("*.o")))


def test_compression_makes_no_difference(plain, deflated, tmp_path):
    index = index_of(plain)
    assert b"malloc.c" in index
    assert index_of(deflated) == index
    assert index_of(libc_with(tmp_path, "zstd")) == index


def test_many_mangled_names(shop):
    source = shop.folder / "many.cc"
    source.write_text(
        "template <int N> [[gnu::noinline]] int Get() { return N; }\n"
        f"int main() {{ return {' + '.join(f'Get<{n}>()' for n in range(3000))}; }}\n"
    )
    index = index_of(shop.build(f"{CLANG} -O0", source).path)
    assert all(f"int Get<{n}>()".encode() in index for n in range(3000))


@pytest.mark.parametrize("compiler", [GCC, f"{CLANG} -fuse-ld=lld"], ids=["gcc", "clang"])
def test_compressed_units_that_refer_to_each_other(shop, compiler):
    program = shop.build(f"{compiler} -flto", "lto_main.cc", "lto_counter.cc")
    assert "DW_FORM_ref_addr" in llvm.tool("dwarfdump", "--debug-abbrev", program.path)
    index = index_of(program.path)
    assert b"demo::Counter::Step()" in index
    assert index_of(program.copy("small", "--compress-debug-sections=zlib")) == index


def test_split_units(shop):
    program = build(shop, f"{CLANG} -fno-rtti -gsplit-dwarf -gz")
    dwos = sorted(shop.folder.glob("*.dwo"))
    llvm.tool("dwp", "-o", shop.folder / "package.dwp", *dwos)
    whole = index_of(program.path, *dwos)
    assert index_of(program.path, shop.folder / "package.dwp") == whole
    assert len({whole, index_of(program.path, *dwos[1:]), index_of(program.path)}) == 3


def test_units_that_dwz_shares(shop):
    first, second = (build(shop, f"{GCC} -fno-rtti") for _ in range(2))
    run("dwz", "-m", shop.folder / "common", first.path, second.path)
    assert index_of(first.path, shop.folder / "common") != index_of(first.path)


@pytest.mark.parametrize("section", ["info", "abbrev", "line", "rnglists"])
def test_damaged_units(plain, tmp_path, section):
    data = bytearray(plain.read_bytes())
    extent = llvm.section(plain, f".debug_{section}")
    generator = random.Random(1)
    for _ in range(300):
        data[extent.offset + generator.randrange(extent.size)] = generator.randrange(256)
    (tmp_path / "damaged").write_bytes(data)
    assert b"DWARF is damaged in" in index_of(tmp_path / "damaged")


@pytest.mark.parametrize("fault", ["middle", "checksum", "longer", "shorter"])
def test_nothing_is_kept_of_a_section_that_fails_late(shop, deflated, fault):
    data = bytearray(deflated.read_bytes())
    extent = llvm.section(deflated, ".debug_info")
    if fault in ("middle", "checksum"):
        data[extent.offset + (extent.size // 2 if fault == "middle" else extent.size - 1)] ^= 0x10
    else:
        (size,) = struct.unpack_from("<Q", data, extent.offset + 8)
        struct.pack_into("<Q", data, extent.offset + 8, size + (1 if fault == "longer" else -1))
    damaged, bare = shop.folder / "damaged", shop.folder / "bare"
    damaged.write_bytes(data)
    assert b".debug_info does not inflate" in index_of(damaged)

    llvm.tool("objcopy", "--strip-debug", deflated, bare)
    addresses = llvm.section(deflated, ".text").sample(2000)
    answers = []
    for file in (damaged, bare):
        shop.daemon.telesym("upload", "--replace", file)
        answers.append([a["frames"] for a in shop.daemon.symbolize(build_id(LIBC), addresses)])
    assert answers[0] == answers[1]


def test_running_out_of_memory_on_any_thread_is_an_error(deflated):
    def limited(mib):
        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (mib << 20, mib << 20))

        done = convert(4, deflated, preexec_fn=limit)
        return done.returncode, done.stdout if done.returncode == 0 else done.stderr

    outcomes = {limited(mib) for mib in [*range(8, 56, 3), 500]}
    assert outcomes == {(3, b""), (0, index_of(deflated))}
