#define _GNU_SOURCE

#include "client/agent/crash_walk.h"

#include "client/agent/crash_cfi.h"
#include "client/agent/crash_memory.h"

// A frame record is the caller's frame pointer, then the return address.
enum { kWord = sizeof(uintptr_t), kRecordSize = 2 * kWord };

// After an overflow the stack pointer is below the stack. Naming or locking a part of a stack
// splits its mapping.
static uintptr_t find_stack_end(uintptr_t sp) {
  uint64_t end = 0;
  telesym_crash_mapping mapping;
  telesym_crash_maps_rewind();
  while (telesym_crash_maps_next(&mapping)) {
    if (end != 0 && (!mapping.writable || mapping.where.start != end)) break;
    if (mapping.writable && mapping.where.end > sp) end = mapping.where.end;
  }
  return (uintptr_t)end;
}

void telesym_walk_start(telesym_walk* walk, const siginfo_t* signal, const void* context) {
  *walk = (telesym_walk){.registers = telesym_machine_registers(signal, context)};
  walk->context = context;
  walk->low = telesym_machine_untag(walk->registers.sp);
  if (telesym_this_machine.can_walk) walk->high = find_stack_end(walk->low);
  telesym_crash_code_forget();
  walk->code = telesym_crash_code_find(walk->registers.pc);
}

// The caller's value of a register that is now `value`, or 0.
static uintptr_t recover(const telesym_walk* walk, telesym_cfi_rule rule, uintptr_t frame,
                         uintptr_t value) {
  if (rule.kind == kTelesymUnchanged) return value;
  if (rule.kind == kTelesymMoved && walk->context != NULL) {
    return telesym_machine_register(walk->context, (uint64_t)rule.offset);
  }
  bool saved = rule.kind == kTelesymSaved && telesym_crash_read(frame + rule.offset, &value, kWord);
  return saved ? value : 0;
}

// The canonical frame address, or 0.
static uintptr_t find_frame(const telesym_walk* walk, const telesym_cfi_row* row) {
  const telesym_registers* now = &walk->registers;
  uintptr_t base = 0;
  if (row->base == telesym_this_machine.frame_pointer) {
    base = now->fp;
  } else if (row->base != telesym_this_machine.stack_pointer) {
    if (walk->context != NULL) base = telesym_machine_register(walk->context, row->base);
  } else if (now->sp != 0) {
    base = now->sp;
  } else if (row->frame_pointer.kind == kTelesymSaved &&
             row->return_address.kind == kTelesymSaved &&
             row->return_address.offset == row->frame_pointer.offset + kWord) {
    return now->fp - row->frame_pointer.offset;
  }
  return base != 0 ? base + row->offset : 0;
}

// Moves to the caller, if its frame is further up the stack and it made a call.
static bool step(telesym_walk* walk, const telesym_cfi_row* row) {
  telesym_registers* now = &walk->registers;
  uintptr_t frame = telesym_machine_untag(find_frame(walk, row));
  bool may_be_empty = walk->context != NULL && telesym_this_machine.has_link_register;
  if (frame < walk->low + (may_be_empty ? 0 : kWord) || frame > walk->high || frame % kWord != 0) {
    return false;
  }
  uintptr_t pc = telesym_machine_unsign(recover(walk, row->return_address, frame, now->link));
  uintptr_t fp = recover(walk, row->frame_pointer, frame, now->fp);
  // A function may end with a call that does not return.
  walk->code = pc != 0 ? telesym_crash_code_find(pc - 1) : NULL;
  if (walk->code == NULL || !telesym_machine_follows_call(walk->code, pc)) return false;
  *now = (telesym_registers){.pc = pc, .sp = frame, .fp = fp};
  walk->low = frame;
  walk->context = NULL;
  return true;
}

// A call to an address with no code has changed nothing but the return address.
static bool step_from_bad_call(telesym_walk* walk) {
  telesym_cfi_row row = {.base = telesym_this_machine.stack_pointer};
  if (!telesym_this_machine.has_link_register) {
    row.offset = kWord;
    row.return_address = (telesym_cfi_rule){kTelesymSaved, -kWord};
  }
  return step(walk, &row);
}

static bool step_by_frame_pointer(telesym_walk* walk) {
  telesym_cfi_row row = {.base = telesym_this_machine.frame_pointer,
                         .offset = kRecordSize,
                         .frame_pointer = {kTelesymSaved, -kRecordSize},
                         .return_address = {kTelesymSaved, -kWord}};
  // The interrupted function may have no record, and then this one is its caller's. The link
  // register or the top of the stack would name that caller, but may as well be stale.
  if (walk->context != NULL) walk->may_have_skipped = true;
  if (telesym_machine_untag(walk->registers.fp) < walk->low || !step(walk, &row)) return false;
  // On arm64 a record may be anywhere in its frame.
  if (telesym_this_machine.has_link_register) walk->registers.sp = 0;
  return true;
}

bool telesym_walk_next(telesym_walk* walk) {
  if (!telesym_this_machine.can_walk) return false;
  if (walk->code == NULL) return step_from_bad_call(walk);
  telesym_cfi_row row;
  uintptr_t pc = walk->registers.pc - (walk->context != NULL ? 0 : 1);
  telesym_cfi_result result =
      telesym_cfi_find(walk->code->unwind_index, pc, telesym_this_machine.frame_pointer, &row);
  if (result == kTelesymCfiAbsent) return step_by_frame_pointer(walk);
  if (result == kTelesymCfiUnusable) return false;
  if (row.return_address.kind != kTelesymUndefined) return step(walk, &row);
  walk->complete = !walk->may_have_skipped;
  return false;
}
