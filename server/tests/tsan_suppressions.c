// Debian's libraries are not instrumented, so ThreadSanitizer does not see their own locks and
// guards. Name here only what is thread-safe by its contract.

const char* __tsan_default_suppressions(void) {
  return "race:libabsl_random_internal_pool_urbg.so\n"
         "race:spdlog::details::registry::registry\n";
}
