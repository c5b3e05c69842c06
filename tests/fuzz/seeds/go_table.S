// The tables of a Go program with two functions, one with two inlined calls. Go's own smallest
// program is over a megabyte, in which a fuzzer would seldom hit a field. RELEASE is 116, 118, 120
// or 126.
#define WORD .dc.a
#if RELEASE == 116
#define ENTRY(address) WORD address
#define OFFSET WORD
#else
#define ENTRY(address) .long address - text
#define OFFSET .long
#endif

.macro function start, name, files, lines, calls
  .balign __SIZEOF_POINTER__
\start\()_record:
  ENTRY(\start)
  .long \name - names, 0, 0, 0, \files - values, \lines - values, 3, 0
#if RELEASE >= 120
  .long 7
#endif
  .byte 0, 0, 0, 4
  .long 0, 0, \calls - values
#if RELEASE == 116
  .balign __SIZEOF_POINTER__
  WORD 0, 0, 0, tree
#else
  .long -1, -1, -1, tree - function_data
#endif
.endm

.macro inlined name, site
#if RELEASE >= 120
  .long 0, \name - names, \site, 3
#else
  .long 0, 0, 0, \name - names, \site
#endif
.endm

  .text
text:
outer:
  .fill 32
probe:
  .fill 16
text_end:

  .section .note.go.buildid, "a", %note
  .long 4, 8, 4
  .ascii "Go\0\0abc/defg"

  .section .gopclntab, "a"
  .balign 8
header:
  .long RELEASE_MAGIC
  .byte 0, 0, 1, __SIZEOF_POINTER__
  WORD 2, 2
#if RELEASE == 126
  WORD 0
#elif RELEASE != 116
  WORD text
#endif
  WORD names - header, units - header, paths - header, values - header, entries - header
names:
outer_name: .asciz "main.outer"
middle_name: .asciz "main.middle[go.shape.int]"
inner_name: .asciz "main.(*T).inner"
probe_name: .asciz "main.probe"
units:
  .long 0, second_path - paths
paths: .asciz "/src/chain.go"
second_path: .asciz "?"
// Pairs of a zigzag change, from -1, and a count of bytes.
values: .byte 0
outer_files: .byte 2, 16, 2, 8, 1, 8, 0
outer_lines: .byte 52, 8, 11, 8, 7, 8, 22, 8, 0
outer_calls: .byte 0, 8, 2, 8, 2, 8, 3, 8, 0
probe_files: .byte 2, 16, 0
probe_lines: .byte 20, 4, 2, 12, 0
  .balign 8
entries:
  ENTRY(outer)
  OFFSET outer_record - entries
  ENTRY(probe)
  OFFSET probe_record - entries
  ENTRY(text_end)
  function outer, outer_name, outer_files, outer_lines, outer_calls
  function probe, probe_name, probe_files, probe_lines, values
function_data:
  .long 0
tree:
  inlined middle_name, 0
  inlined inner_name, 8

  .section .noptrdata, "aw"
  .balign 8
  WORD header, names
  .fill 18, __SIZEOF_POINTER__, 0
  WORD outer, text_end, text
  .fill RELEASE_GOFUNC - 23, __SIZEOF_POINTER__, 0
  WORD function_data
#if RELEASE == 126
  WORD 0
#endif
  WORD sections, 1, 1
sections:
  WORD 0, text_end - text, text
