"""Builds the seeds of the binary formats. Each is small, so that a mutation is likely to matter."""

import gzip
import io
import lzma
import struct
import zipfile
from unittest import mock

from tests.fuzz import text_seeds
from tests.fuzz.workshop import FIXTURES, SEEDS, Seeds, Workshop, joined

# Unlike lld, gold keeps the DWARF of the functions that it folds.
FOLDING = "clang-19 -fuse-ld=gold -ffunction-sections -Wl,--icf=all"
GCC_BFD = "gcc -fuse-ld=bfd -Wl,-z,noseparate-code,-z,norelro"
CLANG = {
    name: f"clang-19 --target={target}"
    for name, target in {
        "x86": "i386-linux-gnu",
        "x86_64": "x86_64-linux-gnu",
        "arm": "armv7a-linux-gnueabi -marm",
        "thumb": "armv7a-linux-gnueabi -mthumb",
        "arm64": "aarch64-linux-gnu",
        "big-endian": "aarch64_be-linux-gnu",
        "riscv64": "riscv64-linux-gnu",
    }.items()
}


def _module(shop: Workshop, command: str) -> bytes:
    shop.run(f"{command} -O2 -g -fno-pic -c -o module.o", FIXTURES / "module.c")
    shop.run("ld.lld-19 -r --build-id=sha1 module.o -o out")
    return shop.read("out")


def dwarf(shop: Workshop) -> Seeds:
    seeds = {
        "gcc-2": shop.link("gcc -gdwarf-2", "chain.c"),
        "gcc-4-cold": shop.link("gcc -gdwarf-4", "cold.c"),
        "gcc-5-names": shop.link("gcc -gdwarf-5 -fno-rtti", "names.cc"),
        "gcc-64-bit": shop.link("gcc -g -gdwarf64", "cold.c"),
        "gcc-lto": shop.link(f"{GCC_BFD} -g -flto", "lto_main.cc", "lto_counter.cc"),
        "clang-5": shop.link("clang-19 -g -ffunction-sections", "chain.c"),
        "big-endian": shop.link(f"{CLANG['big-endian']} -gdwarf-4", "chain.c"),
        "thumb": shop.link(f"{CLANG['thumb']} -g", "chain.c"),
        "folded": shop.link(f"{FOLDING} -g", "twins.c", "cousin.c"),
        "many-units": shop.link("clang-19 -g -flto", "lto_main.cc", "lto_counter.cc"),
        "nested": shop.link("gcc -g -O0", "nested.c"),
        "assembly": shop.link("gcc -g", "bare.S"),
        "module": _module(shop, "gcc"),
    }
    for name, command in {"4": "gcc -gdwarf-4", "5": "clang-19 -gdwarf-5"}.items():
        shop.run(f"{command} -O2 -fPIC -gsplit-dwarf -c -o split.o", FIXTURES / "chain.c")
        skeleton = shop.link(command, shop.folder / "split.o")
        shop.run("llvm-dwp-22 split.dwo -o split.dwp")
        for kind in ("dwo", "dwp"):
            seeds[f"{kind}-{name}"] = joined(skeleton, shop.read(f"split.{kind}"))
    for name, flags in {"dwz": "", "dwz-5": "--dwarf-5"}.items():
        for out in ("first", "second"):
            shop.link("gcc -g -fno-rtti", "names.cc", out=out)
        shop.run(f"dwz {flags} -m common first second")
        seeds[name] = joined(shop.read("first"), shop.read("common"))
    return seeds


def elf(shop: Workshop) -> Seeds:
    seeds = {name: shop.link(f"{c} -Wl,-soname,a.so", "exports.c") for name, c in CLANG.items()}
    for name in ("x86", "x86_64", "arm", "arm64"):
        seeds[f"module-{name}"] = _module(shop, CLANG[name])
    seeds["bfd"] = shop.link(f"{GCC_BFD} -fcf-protection -Wl,-z,ibtplt", "exports.c")
    seeds["no-sections"] = shop.copy("--strip-sections")
    seeds["mold"] = shop.link("gcc -fuse-ld=mold -Wl,-z,norelro", "exports.c")
    seeds["bti"] = shop.link(f"{CLANG['arm64']} -mbranch-protection=standard", "exports.c")
    seeds["unsized"] = shop.link("gcc", "bare.S")
    seeds["names"] = shop.link("clang-19 -fno-rtti", "names.cc")
    shop.link("clang-19 -g -Wl,--build-id=none", "chain.c")
    for kind in ("zlib", "zstd"):
        seeds[kind] = shop.copy(f"--compress-debug-sections={kind}")
    debug = shop.copy("--only-keep-debug", out="debug")
    seeds["debug-link"] = joined(shop.copy("--strip-all --add-gnu-debuglink=debug"), debug)
    shop.run("objcopy --only-keep-debug --compress-debug-sections=zlib-gnu out debug")
    seeds["debug-only"] = shop.read("debug")
    mini = shop.copy("--only-keep-debug --strip-debug")
    (shop.folder / "mini").write_bytes(lzma.compress(mini, check=lzma.CHECK_NONE, preset=0))
    seeds["mini-debug-info"] = shop.copy("--strip-all --add-section=.gnu_debugdata=mini")
    return seeds


def go(shop: Workshop) -> Seeds:
    seeds = {}
    for release, magic, gofunc, machine in [
        (116, 0xFFFFFFFA, 38, "x86_64"),
        (118, 0xFFFFFFF0, 38, "x86"),
        (120, 0xFFFFFFF1, 40, "big-endian"),
        (126, 0xFFFFFFF1, 40, "x86_64"),
    ]:
        flags = f"-DRELEASE={release} -DRELEASE_MAGIC={magic} -DRELEASE_GOFUNC={gofunc}"
        shop.link(f"{CLANG[machine]} {flags} -Wl,-z,notext", SEEDS / "go_table.S")
        seeds[str(release)] = shop.copy("--strip-all")
    return seeds | {"no-sections": shop.copy("--strip-sections")}


def gsym(shop: Workshop) -> Seeds:
    seeds = {}
    for name, command, sources in [
        ("names", "clang-19", ["names.cc"]),
        ("big-endian", CLANG["big-endian"], ["chain.c"]),
        ("cold", "gcc", ["cold.c", "bare.S"]),
        ("folded", FOLDING, ["twins.c", "cousin.c"]),
        ("chain", "gcc", ["chain.c"]),
    ]:
        shop.link(f"{command} -g", *sources)
        merged = "--merged-functions" if name == "folded" else ""
        shop.run(f"llvm-gsymutil-22 --quiet --num-threads=1 {merged} --convert out -o gsym")
        seeds[name] = shop.read("gsym")
    return seeds | {"with-binary": joined(seeds["chain"], shop.copy("--strip-all"))}


def dex(shop: Workshop) -> Seeds:
    shop.run("smali assemble -j 1 -o classes.dex", SEEDS / "Cart.smali")
    file = shop.read("classes.dex")
    size = len(file)
    return {
        "dex": file,
        "vdex-019": b"vdex019\0" + b"002\0" + struct.pack("<7I", 1, 0, 7, size + 4, 0, 0, 0) + file,
        "vdex-021": b"vdex021\0"
        + b"002\0"
        + struct.pack("<9I", 1, 0, 0, 0, 7, size + 4, 0, 0, 0)
        + file,
        "vdex-027": b"vdex027\0" + struct.pack("<8I", 2, 0, 36, 4, 1, 40, size, 7) + file,
    }


def _zip(names: list[str], method: int, comment: bytes = b"") -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = comment
        for name in names:
            # Only a member's head is read here.
            content = b"dex\n035\0" + bytes(40) if name.endswith(".dex") else b"text"
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return out.getvalue()


def zip_files(_: Workshop) -> Seeds:
    names = ["AndroidManifest.xml", "classes.dex", "classes2.dex"]
    with mock.patch.multiple(zipfile, ZIP64_LIMIT=0, ZIP_FILECOUNT_LIMIT=0):
        zip64 = _zip(names, zipfile.ZIP_STORED)
    return {
        "stored": _zip(names, zipfile.ZIP_STORED, b"a comment"),
        "deflated": _zip(names, zipfile.ZIP_DEFLATED),
        "jar": _zip(names[1:], zipfile.ZIP_STORED),
        # The end record's counts, size and offset, as an archive that needs zip64 has them.
        "zip64": zip64[:-14] + b"\xff" * 12 + zip64[-2:],
    }


PPROF = """
string_table: ["", "samples", "count", "/lib/a.so", "00ff", "outer", "inner", "a.c", "pid", "tid",
               "thread", "worker", "in.*", "[kernel.kallsyms]_text", "process"]
sample_type { type: 1 unit: 2 }
sample { location_id: [1, 2, 1] value: 3 label { key: 8 num: 7 } label { key: 9 num: 9 }
         label { key: 10 str: 11 } label { key: 14 str: 11 } }
sample { location_id: [3, 2] value: 1 }
mapping { id: 1 memory_start: 4096 memory_limit: 8192 filename: 3 build_id: 4 }
mapping { id: 900 filename: 13 }
location { id: 1 mapping_id: 1 address: 4100 line { function_id: 2 } line { function_id: 1 } }
location { id: 2 mapping_id: 1 address: 4200 }
location { id: 3 mapping_id: 900 address: 16 }
function { id: 1 name: 5 filename: 7 }
function { id: 2 name: 6 system_name: 6 }
drop_frames: 12 keep_frames: 6 default_sample_type: 1 period_type { type: 1 unit: 2 } comment: 7
"""


def _perf_of_kernel() -> bytes:
    """What perf cannot record without privileges, or at will."""

    def record(kind: int, form: str, *fields: int | bytes) -> bytes:
        in_kernel = 1
        return struct.pack(f"<IHH{form}", kind, in_kernel, 8 + struct.calcsize(f"<{form}"), *fields)

    mmap, lost, sample, symbol = 1, 2, 9, 17
    text, bpf = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
    # Each ends with a task and a time, but a sample has them after its address.
    records = [
        record(mmap, "iI3Q24s2Q", -1, 0, text, 4096, text, b"[kernel.kallsyms]_text", 0, 1),
        record(symbol, "QIHH16s2Q", bpf, 64, 1, 0, b"bpf_prog_1", 0, 2),
        record(lost, "4Q", 0, 21, 0, 3),
        record(sample, "QIIQQqQQ", bpf, 7, 7, 4, 3, -128, bpf, text + 9),
    ]
    data = b"".join(records)
    ip_tid_time_callchain, sample_id_all = 0x27, 1 << 18
    event = struct.pack("<II5Q96x", 1, 128, 0, 1000, ip_tid_time_callchain, 0, sample_id_all)
    places = (104, len(event), 104, len(event), 104 + len(event), len(data))
    return struct.pack("<8s6Q48x", b"PERFILE2", *places) + event + data


def profile(shop: Workshop) -> Seeds:
    pprof = shop.encode("core/profile/pprof.proto", "telesym.pprof.Profile", PPROF)
    seeds = {
        "pprof": pprof,
        "pprof-gzip": gzip.compress(pprof, mtime=0),
        "perf-kernel": _perf_of_kernel(),
    }
    # A count of page faults, unlike a clock, gives the same few samples on any machine.
    event = "-e page-faults/period=16/u"
    for name, flags in {
        "perf": f"-g {event}",
        "perf-two-events": f"-g -d -s --buildid-mmap {event} -e minor-faults/period=32/u",
    }.items():
        record = f"perf record -N --no-bpf-event --user-callchains -o {name} {flags}"
        shop.run(record, "--", "sh", "-c", "/bin/true; :")
        seeds[name] = shop.read(name)
    return seeds


def index(shop: Workshop) -> Seeds:
    mapping = shop.index(text_seeds.mapping())
    seeds = {
        "names": shop.index(shop.link("clang-19 -g", "names.cc")),
        "mapping": joined(mapping, text_seeds.TRACE),
    }
    for name in ("x86_64", "thumb", "arm64"):
        file = shop.link(f"{CLANG[name]} -g", "chain.c")
        seeds[name] = joined(shop.index(file), shop.index(file, "--code-map"))
    return seeds
