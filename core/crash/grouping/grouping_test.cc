#include "core/crash/grouping/fingerprint.h"
#include "core/crash/grouping/names.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace telesym::crash {
namespace {

using ::testing::ElementsAre;

constexpr char kApp[] = "/data/app/~~x/com.example-y/lib/arm64/libgame.so";
constexpr char kLibc[] = "/apex/com.android.runtime/lib64/bionic/libc.so";
constexpr char kArt[] = "/apex/com.android.art/lib64/libart.so";

Fingerprint Of(const std::vector<StackEntry>& stack, absl::string_view exception = "") {
  return FingerprintOf(exception, stack);
}

TEST(BareName, DropsWhatDiffersAmongBuilds) {
  for (const auto& [full, bare] : std::vector<std::pair<std::string, std::string>>{
           {"f", "f"},
           {"f.part.0.cold", "f"},
           {"a::f(unsigned long) const [clone .isra.0]", "a::f"},
           {"void* a::f<std::vector<int, b<(c)1> > >(void (*)(int))", "a::f"},
           {"(anonymous namespace)::g[abi:cxx11](int)", "g"},
           {"a::operator()(int) const", "a::operator()"},
           {"b& operator<< <int>(b&, int)", "operator<<"},
           {"operator new[](unsigned long)", "operator new[]"},
           {"a::operator bool() const", "a::operator bool"},
           {"a::f(int) const::$_0::operator()() const (.__uniq.99)", "a::f::$_0::operator()"},
           {"void a.b.C.<init>(int, java.lang.String[])", "a.b.C.<init>"},
           {"a.b.C.run [DEDUPED]", "a.b.C.run"},
       }) {
    EXPECT_EQ(BareName(full), bare) << full;
  }
}

TEST(IsRuntimeFrame, TakesOnlyTrampolinesAndTheInterpreter) {
  EXPECT_TRUE(IsRuntimeFrame(kArt, "art_quick_invoke_stub"));
  EXPECT_TRUE(IsRuntimeFrame(kArt, "nterp_helper"));
  EXPECT_TRUE(IsRuntimeFrame(kArt, "bool art::interpreter::DoCall<false>(art::ArtMethod*)"));
  EXPECT_TRUE(IsRuntimeFrame(kArt, "_ZN3art11interpreterL7ExecuteEPNS_6ThreadE.llvm.37"));
  EXPECT_TRUE(IsRuntimeFrame("/system/framework/arm64/boot.oat", "art_jni_trampoline"));
  EXPECT_FALSE(IsRuntimeFrame(kArt, "art::Runtime::Abort(char const*)"));
  EXPECT_FALSE(IsRuntimeFrame(kApp, "nterp_helper"));
}

TEST(Fingerprint, TakesTheAppsTopFrames) {
  const Fingerprint found = Of({{"abort", kLibc},
                                {"__cxa_throw", kApp},
                                {"std::__ndk1::vector<int>::at(unsigned long)", kApp},
                                {"game::Load(unsigned long)", kApp},
                                {"art_quick_generic_jni_trampoline", kArt},
                                {"com.example.Main.lambda$start$3", ""},
                                {"android.os.Looper.loop", ""}});
  EXPECT_THAT(found.parts, ElementsAre("game::Load", "com.example.Main.lambda$start$"));
  // printf 'game::Load\ncom.example.Main.lambda$start$' | sha256sum
  EXPECT_EQ(found.digest, "ea3f6f7deebe2743");
  EXPECT_FALSE(found.provisional);
}

TEST(Fingerprint, TellsExceptionsAndOrdersApart) {
  const std::vector<StackEntry> stack = {{"a.B.f", ""}, {"a.B.g", ""}};
  EXPECT_NE(Of(stack, "a.One").digest, Of(stack, "a.Two").digest);
  EXPECT_NE(Of(stack).digest, Of({stack[1], stack[0]}).digest);
}

TEST(Fingerprint, FallsBackOnThePlatformsFrames) {
  EXPECT_THAT(Of({{"abort", kLibc}, {"art::Runtime::Abort(char const*)", kArt}}).parts,
              ElementsAre("art::Runtime::Abort"));
}

TEST(Fingerprint, UsesAnAddressOnlyForANamelessTop) {
  const Fingerprint nameless = Of({{"abort", kLibc}, {"", kApp, 0x10}, {"", kApp, 0x20}});
  EXPECT_THAT(nameless.parts, ElementsAre("libgame.so+0x10", "libgame.so"));
  EXPECT_TRUE(nameless.provisional);
  EXPECT_THAT(Of({{"Top", kApp}, {"", kApp, 0x10}, {"", kApp, 0x20}}).parts,
              ElementsAre("Top", "libgame.so"));
}

TEST(Fingerprint, KeepsTheSystemLibraryThatCrashed) {
  EXPECT_THAT(Of({{"memcpy", "libc.so"}, {"", "/vendor/lib64/libGLES.so"}, {"Draw", kApp}}).parts,
              ElementsAre("libGLES.so", "Draw"));
  EXPECT_THAT(Of({{"androidx.a.B.c", ""}, {"x.A.f$lambda-3", ""}}).parts,
              ElementsAre("x.A.f$lambda-"));
}

TEST(Fingerprint, NamesAnOverflowByItsCycle) {
  std::vector<StackEntry> stack;
  for (int i = 0; i < 40; ++i) stack.insert(stack.end(), {{"b", kApp}, {"c", kApp}, {"a", kApp}});
  EXPECT_THAT(Of(stack).parts, ElementsAre("a", "b", "c"));
  stack.erase(stack.begin());
  EXPECT_THAT(Of(stack).parts, ElementsAre("a", "b", "c"));
  stack.insert(stack.begin(), {"leaf", kApp});
  EXPECT_THAT(Of(stack).parts, ElementsAre("leaf", "c", "a", "b", "c"));
  EXPECT_THAT(FingerprintOf("", stack, /*overflowed=*/true).parts, ElementsAre("a", "b", "c"));
}

}  // namespace
}  // namespace telesym::crash
