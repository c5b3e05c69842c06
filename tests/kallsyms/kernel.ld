/* BASE stands for where KASLR puts the kernel. Data for each CPU is at 0 on every boot. */
ENTRY(start_kernel)
SECTIONS {
  . = BASE;
  .text : { _stext = .; *(.text) . = ALIGN(16); _etext = .; }
  .note.gnu.build-id : { *(.note.gnu.build-id) }
  __param : { *(__param) }
  . = ALIGN(4096);
  .init.text : { _sinittext = .; *(.init.text) _einittext = .; }
  . = ALIGN(4096);
  .bss : { *(.bss) }
  .data..percpu 0 (INFO) : { __per_cpu_start = .; *(.data..percpu) }
}
