--- !ELF
FileHeader: {Class: ELFCLASS64, Data: ELFDATA2LSB, Type: ET_REL, Machine: EM_X86_64}
Sections:
  # DW_TAG_compile_unit, and DW_TAG_subprogram: name (string), low_pc (addrx), high_pc (data1).
  - {Name: .debug_abbrev.dwo, Type: SHT_PROGBITS, Content: '0111010000022e000308111b120b000000'}
  # The split unit 1122334455667788, with the function in_dwo: two bytes at the first address.
  - Name: .debug_info.dwo
    Type: SHT_PROGBITS
    Content: '1c000000050005080000000088776655443322110102696e5f64776f00000200'
