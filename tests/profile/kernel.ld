/* As on arm64, `_text` starts a page of entry code before `_stext`. */
ENTRY(start_kernel)
SECTIONS {
  . = 0xffffffff81000000;
  .text : { _text = .; LONG(0) . = ALIGN(4096); _stext = .; *(.text) _etext = .; }
  .note.gnu.build-id : { *(.note.gnu.build-id) }
  __param : { *(__param) }
  .init.text : { *(.init.text) }
  .bss : { *(.bss) }
}
