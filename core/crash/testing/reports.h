// Made-up reports of each shape, with what they mean, and the notation for that.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "core/crash/report.h"

namespace telesym::crash {

std::string Describe(const Frame& frame);
std::string Describe(const Report& report);

struct Example {
  absl::string_view text;
  absl::string_view expected;
};

inline constexpr Example kFrameShapes[] = {
    {"#03 pc 000000000001a2c4  /a/base.apk!libx.so (offset 0x4000) (f(void (*)(int))+8) "
     "(BuildId: 00ff)",
     "#3 1a2c4 /a/base.apk member=libx.so offset=4000 symbol=f(void (*)(int)) +8 id=00ff"},
    {"#00 PC 0001A2C4  /My App (1)/hi!/libx.so (BUILDID: 00FF)",
     "#0 1a2c4 /My App (1)/hi!/libx.so id=00ff"},
    {"#00 pc 10  /base.apk!/lib/x86/libx.so (operator+(A, A))",
     "#0 10 /base.apk member=lib/x86/libx.so symbol=operator+(A, A)"},
    {"#00 pc 10  /libc.so!libc.so (offset 2000) (\?\?\?)",
     "#0 10 /libc.so member=libc.so offset=2000"},
    {"#00 pc 10  /libx.so (deleted)", "#0 10 /libx.so deleted"},
    {"#00 pc 10  /libx.so (offset 0x20) (f(void (*)", "#0 10 /libx.so cut offset=20"},
    {"#23  pc 0x00000000005109e3  /data/libunity.so (PlayerLoop())",
     "#23 5109e3 /data/libunity.so symbol=PlayerLoop()"},
    {"#12 pc 0x139684 libx.so (name + 104) (BuildId: 0a0b)",
     "#12 139684 libx.so symbol=name +104 id=0a0b"},
    {"#0 0x7b23b87868  (/lib.so+0x7b138) (BuildId: 0a0b)", "#0 7b138 virtual /lib.so id=0a0b"},
    {"#1 0x7b23 in f(int) (/libc++.so+0x10)", "#1 10 virtual /libc++.so symbol=f(int)"},
    {"#2 0x7b23  (<unknown module>)", "#2 7b23 absolute nofile"},
    {"#00 abs 0000007000266567 virt 0000000000266567 _kDartIsolateSnapshotInstructions+0x10",
     "#0 266567 virtual symbol=_kDartIsolateSnapshotInstructions +16"},
    {"#00 abs 0000007000266567 _kDartVm+0x10", "#0 7000266567 absolute nofile symbol=_kDartVm +16"},
    {"at libunity.0x0041e340(Native Method)", "41e340 virtual libunity.so"},
    {"at libil2cpp.0053e554(Native Method)", "53e554 virtual libil2cpp.so"},
    {"at Unknown.000083d8(Unknown Source)", "83d8 absolute nofile"},
    {"#01 pc 00000000  <unknown>", "#1 0 nofile <unknown>"},
    {"#01 pc 10  <anonymous:7943a0a000>", "#1 10 nofile <anonymous:7943a0a000>"},
    {"#01 pc 10  [vdso] (__kernel_rt_sigreturn)",
     "#1 10 nofile [vdso] symbol=__kernel_rt_sigreturn"},
    {"#01 pc 10  /memfd:jit-cache (deleted) (offset 0x2000000) (a.b.c+4)",
     "#1 10 nofile /memfd:jit-cache deleted offset=2000000 symbol=a.b.c +4"},
    {"#01 pc 10  [anon:dalvik-classes2.dex extracted in memory from /a/base.apk!classes2.dex] "
     "(a.b+2)",
     "#1 10 extracted /a/base.apk member=classes2.dex symbol=a.b +2"},
    {R"(#00 exact 0x1a2c AB12 "/My App/lib"x".so")",
     R"(#0 1a2c virtual /My App/lib"x".so id=ab12)"},
    {R"(#01 return 0x10 no-id offset 0x4000 "/a.apk")", "#1 10 return virtual /a.apk offset=4000"},
    {R"x(#02 return 0x10 htl:000102030405060708090a0b0c0d0e0f "/a (deleted)")x",
     "#2 10 return virtual /a deleted id=htl:000102030405060708090a0b0c0d0e0f"},
    {R"(#03 exact 0x10 ab12 "[vdso]")", "#3 10 virtual [vdso] id=ab12"},
    {R"(#04 return 0x7010 no-module "/jit")", "#4 7010 return absolute nofile /jit"},
    {"at a.B$1.<init>(B.java:12)", "a.B$1 <init> 'B.java' 12"},
    {"at lib.a.add(Native Method)", "lib.a add 'Native Method'"},
    {"at a.b (Unknown Source:3)", "a b 'Unknown Source' 3"},
    {"at a.b(:7)", "a b '' 7"},
    {"at app/m@1.0/a.b(:gms@20 (0608-33):18)", "app/m@1.0/ a b ':gms@20 (0608-33)' 18"},
};

// `@` stands for the message.
inline constexpr absl::string_view kLogFormats[] = {
    "@",
    "05-06 07:08:09.010  4989  4989 F DEBUG   : @",
    "2024-05-06 07:08:09.010203 +0100 u0_a12  4989  4989 F DEBUG   : @",
    "  1714979289.010  4989  4989 F DEBUG   : @",
    "05-06 07:08:09.010 F/DEBUG   ( 4989): @",
    "F/DEBUG   ( 4989): @",
    "F/DEBUG   : @",
    "F( 4989) @  (DEBUG)",
    "F( 4989: 4989) @",
    "[ 05-06 07:08:09.010  4989: 4989 F/DEBUG    ]\n@\n",
    "\x1b[38;5;196m05-06 07:08:09.010  4989  4989 F DEBUG   : @\x1b[0m",
    "19239-19239/? A/DEBUG: @",
    "2024-05-06 07:08:09.010 19239-19239/com.acme A/DEBUG: @",
    "2024-05-06 07:08:09.010  4989-4989  DEBUG     crash_dump64     A  @",
    "4989-4989  DEBUG  crash_dump64  A  @",
    "                                A  @",
};

inline constexpr Example kTombstone = {
    R"(*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
Build fingerprint: 'acme/x/y:14/U1/9:user/release-keys'
ABI: 'arm64'
Cmdline: com.acme -v
pid: 71, tid: 72, name: Game loop  >>> com.acme <<<
uid: 10001
signal 11 (SIGSEGV), code 9 (SEGV_MTESERR), fault addr 0x0000000000000010
Cause: Use After Free
Abort message: 'first
second'
    x0  0000000000000000  x1  0000000000000001
backtrace:
      #00 pc 0000000000001a2c  /app/base.apk!libgame.so (offset 0x4000) (Game::Tick(int)+44) (BuildId: ab12)
      #01 pc 0000000000000010  /libc.so
deallocated by thread 71:
      #00 pc 0000000000000020  /libc.so
allocated by thread 73:
      #00 pc 0000000000000030  /libc.so
memory near x0:
--- --- --- --- --- --- --- --- --- --- --- --- --- --- --- ---
Cmdline: com.acme -v
pid: 71, tid: 71, name: com.acme  >>> com.acme <<<
backtrace:
      #00 pc 0000000000000040  /libc.so
)",
    R"(native arm64 android=14 pid=71 com.acme signal=11,SIGSEGV,SEGV_MTESERR,16 cause=Use After Free abort=first
second
 thread crashed 'Game loop' tid=72
  #0 1a2c /app/base.apk member=libgame.so offset=4000 symbol=Game::Tick(int) +44 id=ab12
  #1 10 /libc.so
 deallocation tid=71
  #0 20 /libc.so
 allocation tid=73
  #0 30 /libc.so
 thread 'com.acme' tid=71
  #0 40 /libc.so
)"};

inline constexpr Example kJavaCrash = {R"(FATAL EXCEPTION: main
Process: com.acme, PID: 71
java.lang.RuntimeException: Unable to start: a.b: bad at a.c(D)
x.y: the message's second line
	at a.b.c(SourceFile:3)
	Suppressed: q
		at a.b.d(SourceFile:4)
Caused by: a.b: bad
	... 1 more
Caused by: java.io.IOException
	at a.b.e(Native Method)
)",
                                       R"(java pid=71 com.acme java.lang.RuntimeException
 thread crashed 'main' java.lang.RuntimeException(Unable to start: a.b: bad at a.c(D))
  a.b c 'SourceFile' 3
 suppressed q()
  a.b d 'SourceFile' 4
 cause a.b(bad)
 cause java.io.IOException()
  a.b e 'Native Method'
)"};

inline constexpr Example kRecord = {R"(
begin telesym crash record, version 1
ABI: 'arm64'
pid: 71, tid: 72, name: Game loop
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x10
#00 exact 0x1a2c ab12 offset 0x4000 "/app/base.apk"
#01 return 0x20 cd34 "/libc.so"
end telesym crash record, complete
)",
                                    R"(native arm64 pid=71 signal=11,SIGSEGV,SEGV_MAPERR,16
 thread crashed 'Game loop' tid=72
  #0 1a2c virtual /app/base.apk offset=4000 id=ab12
  #1 20 return virtual /libc.so id=cd34
)"};

inline constexpr Example kReports[] = {
    kRecord,
    kTombstone,
    kJavaCrash,
    {"Exception in thread \"pool 1\" a: oops\n\tat a.b(:1)\n",
     "java a\n thread crashed 'pool 1' a(oops)\n  a b '' 1\n"},
    {"a.b.c: obfuscated\n\tat a.b(:1)\n",
     "java a.b.c\n thread crashed a.b.c(obfuscated)\n  a b '' 1\n"},
    // Crashlytics
    {"Fatal Exception: a.b: oops\n  at a.b(B.kt:1)\nCaused by c.d: why\n  at c.d(D.kt:2)\n",
     "java a.b\n thread crashed a.b(oops)\n  a b 'B.kt' 1\n cause c.d(why)\n  c d 'D.kt' 2\n"},
    {"Crashed: Thread #1\n#00 pc 0x10 libx.so\nThread #2\n#00 pc 0x20 libx.so\n",
     "native\n thread crashed 'Thread #1'\n  #0 10 libx.so\n thread\n  #0 20 libx.so\n"},
    // Play Console
    {"pid: 0, tid: 9 >>> com.acme <<<\nbacktrace:\n  #00  pc 0x0000000000000010  /libx.so\n",
     "native com.acme\n thread crashed tid=9\n  #0 10 /libx.so\n"},
    {R"(----- pid 71 at 2024-05-06 07:08:09 -----
Cmd line: com.acme
ABI: 'x86_64'
"main" prio=5 tid=1 Native
  | sysTid=71 nice=0
  native: #00 pc 0000000000000010  /libc.so (read+4)
  at a.b.c(Native method)
  - locked <0x01> (a java.lang.Object)
  at a.b.d(B.java:2)
"binder:71_1" sysTid=75
    #00 pc 0000000000000020  /libc.so
----- end 71 -----
)",
     R"(dump x86_64 pid=71 com.acme
 thread 'main' tid=71
  #0 10 /libc.so symbol=read +4
  a.b c 'Native method'
  a.b d 'B.java' 2
 thread 'binder:71_1' tid=75
  #0 20 /libc.so
)"},
    {R"(==71==ERROR: AddressSanitizer: heap-use-after-free
    #0 0x7010  (/libx.so+0x10)
freed by thread T1 (worker) here:
    #0 0x7020  (/libx.so+0x20)
previously allocated by thread T0 here:
    #0 0x7030  (/libx.so+0x30)
Thread T1 created by T0 here:
    #0 0x7040  (/libx.so+0x40)
)",
     R"(native pid=71 cause=AddressSanitizer: heap-use-after-free
 thread crashed
  #0 10 virtual /libx.so
 deallocation
  #0 20 virtual /libx.so
 allocation
  #0 30 virtual /libx.so
 other
  #0 40 virtual /libx.so
)"},
    {R"(*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
pid: 71, tid: 71, name: a  >>> a <<<
Abort message: '==71==ERROR: HWAddressSanitizer: tag-mismatch
#0 0x7010  (/libx.so+0x10)'
backtrace:
  #00 pc 00000020  /libc.so
)",
     R"(native pid=71 a abort===71==ERROR: HWAddressSanitizer: tag-mismatch
#0 0x7010  (/libx.so+0x10)
 thread crashed 'a' tid=71
  #0 20 /libc.so
 other
  #0 10 virtual /libx.so
)"},
    {R"(*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
pid: 71, tid: 74, name 1.ui
os: android arch: arm comp: no sim: no
build_id: 'aa01'
loading_unit: 2, build_id: 'bb02', dso_base: 8000, instructions: 9000
    #00 abs 70001003 virt 00001003 _kDart+0x3
<asynchronous suspension>
    #01 abs 80001003 unit 2 virt 00001003 _kDart+0x3
)",
     R"(native arm pid=71
 thread crashed '1.ui' tid=74
  #0 1003 virtual symbol=_kDart +3 id=aa01
  #1 1003 virtual symbol=_kDart +3
)"},
    {R"(java.lang.Error: signal 6 (SIGABRT), code -6 (?), fault addr --------
Build fingerprint: 'acme/x/y:9/P1/9:user/release-keys'
pid: 71, tid: 76, name: UnityMain  >>> com.acme <<<
	at libunity.0x0041e340(Native Method)
)",
     R"(java android=9 pid=71 com.acme signal=6,SIGABRT,? java.lang.Error
 thread crashed 'UnityMain' tid=76 java.lang.Error(signal 6 (SIGABRT), code -6 (?), fault addr --------)
  41e340 virtual libunity.so
)"},
};

}  // namespace telesym::crash
