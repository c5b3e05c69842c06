// Turns the addresses of a running process into module IDs and file offsets, and those into a
// request for a telesym daemon.
//
//   telesym_batch* batch;
//   telesym_error error =
//       telesym_normalize(TELESYM_SELF, stack, depth, TELESYM_ROLE_STACK, 0, &batch);
//   if (error != TELESYM_OK) return report(telesym_error_message(error));
//   size_t size = telesym_batch_write_request(batch, buffer, sizeof buffer);
//   if (size <= sizeof buffer) send_to_daemon(buffer, size);
//   telesym_batch_free(batch);
//
// It also has a crash handler: see telesym_crash_handler_install.
//
// Only that handler has global state, and a batch never changes, so any thread may call any
// function.
// telesym_normalize and telesym_batch_free use the heap: do not call them in a signal handler.
// Later releases may add values to every enum.

#ifndef TELESYM_AGENT_H_
#define TELESYM_AGENT_H_

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

// Why a whole call failed.
typedef enum telesym_error {
  TELESYM_OK = 0,
  // A null pointer, a negative PID, an unknown role or flag, or 2^32 addresses or more.
  TELESYM_ERROR_INVALID_ARGUMENT = 1,
  // The process does not exist, has exited, or is a kernel thread.
  TELESYM_ERROR_NO_PROCESS = 2,
  // The caller may not read the process's mappings.
  TELESYM_ERROR_PERMISSION_DENIED = 3,
  TELESYM_ERROR_OUT_OF_MEMORY = 4,
  // /proc is not mounted.
  TELESYM_ERROR_NO_PROCFS = 5,
  // Another system call failed, and errno says why.
  TELESYM_ERROR_SYSTEM = 6,
} telesym_error;

// Why one address has no module.
typedef enum telesym_reason {
  // It has one.
  TELESYM_REASON_OK = 0,
  // Nothing is mapped there.
  TELESYM_REASON_UNMAPPED = 1,
  // No file backs the memory: a heap, a stack or generated code.
  TELESYM_REASON_ANONYMOUS = 2,
  // The mapped file is not an ELF program or library, nor an APK.
  TELESYM_REASON_NOT_ELF = 3,
  // Neither the mapped file nor its headers in the process's memory could be read.
  TELESYM_REASON_UNREADABLE = 4,
  // The module has no build ID, and its file could not be opened to hash it.
  TELESYM_REASON_NO_ID = 5,
} telesym_reason;

// What a batch's addresses are. A return address belongs to the mapping that holds the byte
// before it. Its offset is not stepped back: the daemon does that.
typedef enum telesym_address_role {
  TELESYM_ROLE_EXACT = 0,
  TELESYM_ROLE_RETURN_ADDRESSES = 1,
  // The first is exact, and the rest are return addresses.
  TELESYM_ROLE_STACK = 2,
} telesym_address_role;

// In place of a PID: the calling process.
#define TELESYM_SELF 0

// A flag of telesym_normalize: parse /proc/PID/maps even if the kernel has PROCMAP_QUERY.
#define TELESYM_FORCE_MAPS_TEXT 0x1u
// Another: where PROCMAP_QUERY gives a module's build ID, do not open its file. That is faster, but
// the module has no segments, so the daemon needs the binary or must infer its layout.
#define TELESYM_SKIP_SEGMENTS 0x2u

// The entry and the position of an address that is not in the request.
#define TELESYM_NO_INDEX SIZE_MAX

// The answers for a batch of addresses. It owns every module, segment and string that it returns.
typedef struct telesym_batch telesym_batch;

// A mapped file, or the vDSO. An APK is one module for each of its libraries that can be told,
// and one for the rest.
typedef struct telesym_module telesym_module;

// A PT_LOAD program header. Fields may be added at the end, so do not step from one to the next.
typedef struct telesym_segment {
  uint64_t file_offset;      // p_offset
  uint64_t virtual_address;  // p_vaddr
  uint64_t file_size;        // p_filesz
} telesym_segment;

// Looks up `count` addresses in the mappings that process `pid` has now; nothing is remembered
// between calls. `flags` is 0 or any of those above. Sets `*batch` to a batch that the caller
// must free, or on failure to NULL. An address with no module is not a failure: it has a reason.
telesym_error telesym_normalize(pid_t pid, const uint64_t* addresses, size_t count,
                                telesym_address_role role, uint32_t flags, telesym_batch** batch);

// Accepts NULL.
void telesym_batch_free(telesym_batch* batch);

// The number of addresses. Below, `index` counts them in the caller's order; an index past the end
// reads as an unmapped address.
size_t telesym_batch_address_count(const telesym_batch* batch);

telesym_reason telesym_batch_reason(const telesym_batch* batch, size_t index);

// NULL unless the reason is TELESYM_REASON_OK.
const telesym_module* telesym_batch_module(const telesym_batch* batch, size_t index);

// The address's offset in the mapped file; 0 if it is unmapped or anonymous. If the file is an APK
// that cannot be opened, the module is the library alone, and the offset is into that.
uint64_t telesym_batch_file_offset(const telesym_batch* batch, size_t index);

// The mapped file's path, even if the address has no module; "" if it is unmapped or anonymous.
const char* telesym_batch_path(const telesym_batch* batch, size_t index);

// Writes a telesym.v1.SymbolizeRequest in protobuf's wire format, and returns its size. If that is
// more than `capacity`, writes nothing; `buffer` may be NULL when `capacity` is 0. The bytes are
// also a SymbolizeColumnsRequest and a SymbolizeStreamRequest. Addresses with no module are left
// out, so the size may be 0.
size_t telesym_batch_write_request(const telesym_batch* batch, void* buffer, size_t capacity);

// The number of entries in the request's `modules`. A module with both exact and return addresses
// has two.
size_t telesym_batch_entry_count(const telesym_batch* batch);

// An address is modules[entry].addresses[position] in the request, and so is its answer in the
// reply. Both are TELESYM_NO_INDEX unless its reason is TELESYM_REASON_OK.
size_t telesym_batch_entry(const telesym_batch* batch, size_t index);
size_t telesym_batch_position(const telesym_batch* batch, size_t index);

// The module of an entry of the request, or NULL past the last.
const telesym_module* telesym_batch_entry_module(const telesym_batch* batch, size_t entry);

// The ID in text form: the GNU build ID in lower-case hex or, for a file that has none, "htl:" and
// a hash of its head, tail and length. A ZIP file has "apk:" and a hash of its directory. Later
// releases may add other prefixes.
const char* telesym_module_id(const telesym_module* module);

// For an APK: the build ID of the library that holds the module's addresses, or NULL if that is
// unknown. The module's segments are that library's.
const char* telesym_module_library_id(const telesym_module* module);

// Where that library's ELF header is in the APK, or 0 if there is no library ID.
uint64_t telesym_module_library_offset(const telesym_module* module);

// The path that the file was mapped from, without the kernel's " (deleted)", or "[vdso]". It is
// only a label: it may now name another file, and need not be UTF-8.
const char* telesym_module_path(const telesym_module* module);

size_t telesym_module_segment_count(const telesym_module* module);

// NULL past the last segment.
const telesym_segment* telesym_module_segment(const telesym_module* module, size_t index);

// From now on, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP and SIGSYS each write the stack of
// the thread that gets them to `fd`, as a few lines of text that `telesym crash` reads. The signal
// then goes to the handler that it had before, or ends the process as it would have.
//
// Keep `fd` open, and this code loaded. A further call only changes the descriptor. Also does what
// telesym_crash_handler_prepare_thread does. Fails with TELESYM_ERROR_INVALID_ARGUMENT unless `fd`
// is open for writing.
telesym_error telesym_crash_handler_install(int fd);

// Gives the calling thread an alternate signal stack, unless it has one of 32 KiB (in a 32-bit
// program, 16 KiB), as Android's threads do. It is freed when the thread ends. A thread with none
// gets a record of any crash but the overflow of its stack.
telesym_error telesym_crash_handler_prepare_thread(void);

// A static sentence that says what went wrong and what to do, with no capital or full stop, to
// follow a prefix such as "process 42: ".
const char* telesym_error_message(telesym_error error);

// The reason's name, which never changes: "OK", "UNMAPPED", "ANONYMOUS" and so on.
const char* telesym_reason_name(telesym_reason reason);

// As telesym_error_message, for a reason.
const char* telesym_reason_message(telesym_reason reason);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif  // TELESYM_AGENT_H_
