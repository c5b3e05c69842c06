#include "client/profiler/kernel.h"

#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace telesym::profiler {
namespace {

constexpr char kCore[] =
    "ffffffff81000000 T _stext\n"
    "ffffffff81000100 T schedule\n"
    "ffffffff82000000 T _etext\n";
constexpr char kOthers[] =
    "ffffffffc0001200 t ext4_write\t[ext4]\n"
    "ffffffffc0001000 t ext4_read\t[ext4]\n"
    "ffffffffc0001100 t $x\t[ext4]\n"
    "ffffffffc0009000 d tun_table\t[tun]\n"
    "ffffffffc0008000 T tun_open\t[tun]\n"
    "ffffffffc0100000 t bpf_prog_01_old\t[bpf]\n";

class KernelTest : public testing::Test {
 protected:
  KernelTest() {
    Write("proc/kallsyms", absl::StrCat(kCore, kOthers));
    Write("proc/modules",
          "ext4 16384 1 - Live 0xffffffffc0001000\ntun 8192 0 - Live 0xffffffffc0008000 (E)\n");
    // Another owner's note of the same type, then the build ID.
    constexpr char kNotes[] =
        "\4\0\0\0\1\0\0\0\3\0\0\0Xen\0\7\0\0\0"
        "\4\0\0\0\10\0\0\0\3\0\0\0GNU\0\1\2\3\4\5\6\7\10";
    Write("sys/kernel/notes", std::string(kNotes, sizeof kNotes - 1));
  }

  void Write(const std::string& name, const std::string& contents) const {
    const std::filesystem::path path = root_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents;
  }

  const std::string root_ = testing::TempDir() + "kernel";
};

std::string NameAt(const Kernel& kernel, uint64_t address) {
  const std::optional<Kernel::Symbol> symbol = kernel.Find(address);
  return symbol ? absl::StrCat(symbol->owner, " ", symbol->name) : "none";
}

TEST_F(KernelTest, TheCoreIsABuildThatStartsAtStext) {
  const Kernel kernel(root_);
  EXPECT_FALSE(kernel.hidden());
  EXPECT_EQ(kernel.core().value.image->id, "0102030405060708");
  EXPECT_EQ(kernel.core().start, 0xffffffff81000000);
  EXPECT_EQ(kernel.core().end, 0xffffffff82000000);
  EXPECT_EQ(Kernel::CoreSymbols(root_).value().Read(0, 4096).value(), kCore);
}

TEST_F(KernelTest, AModulesFunctionEndsAtTheNextSymbolOrWithTheModule) {
  const Kernel kernel(root_);
  EXPECT_EQ(NameAt(kernel, 0xffffffffc0000fff), "none");
  EXPECT_EQ(NameAt(kernel, 0xffffffffc00011ff), "[ext4] ext4_read");
  EXPECT_EQ(NameAt(kernel, 0xffffffffc0004fff), "[ext4] ext4_write");
  EXPECT_EQ(NameAt(kernel, 0xffffffffc0005000), "none");
  EXPECT_EQ(NameAt(kernel, 0xffffffffc0008010), "[tun] tun_open");
  EXPECT_EQ(NameAt(kernel, 0xffffffffc0009010), "none");
}

TEST_F(KernelTest, AModuleThatTakesAnothersPlaceHasItsOwnNames) {
  Kernel kernel(root_);
  Write("proc/kallsyms", absl::StrCat(kCore, "ffffffffc0001000 t xfs_read\t[xfs]\n"));
  Write("proc/modules", "xfs 16384 1 - Live 0xffffffffc0001000\n");
  kernel.Refresh(/*forced=*/false);
  EXPECT_EQ(NameAt(kernel, 0xffffffffc0001210), "[xfs] xfs_read");
}

TEST_F(KernelTest, BpfProgramsComeAndGo) {
  Kernel kernel(root_);
  constexpr uint64_t kStart = 0xffffffffc0100000;
  EXPECT_EQ(NameAt(kernel, kStart + 8), "[bpf] bpf_prog_01_old");
  kernel.Apply({kStart, kStart + 64, /*removed=*/true, "bpf_prog_01_old"});
  EXPECT_EQ(NameAt(kernel, kStart + 8), "none");
  kernel.Apply({kStart, kStart + 32, /*removed=*/false, "bpf_prog_02_new"});
  EXPECT_EQ(NameAt(kernel, kStart + 8), "[bpf] bpf_prog_02_new");
  EXPECT_EQ(NameAt(kernel, kStart + 100), "none");
}

TEST_F(KernelTest, HiddenAddressesGiveNoIdAndNoNames) {
  Write("proc/kallsyms",
        "0000000000000000 T _stext\n0000000000000000 T _etext\n0000000000000000 t read\t[ext4]\n");
  const Kernel kernel(root_);
  EXPECT_TRUE(kernel.hidden());
  EXPECT_EQ(kernel.core().value.image->id, "");
  EXPECT_EQ(NameAt(kernel, 8), "none");
}

}  // namespace
}  // namespace telesym::profiler
