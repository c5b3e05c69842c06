# A program whose only names are in split.dwo.
--- !ELF
FileHeader: {Class: ELFCLASS64, Data: ELFDATA2LSB, Type: ET_DYN, Machine: EM_X86_64}
ProgramHeaders:
  - {Type: PT_LOAD, Flags: [PF_R, PF_X], VAddr: 0x1100, FirstSec: .text, LastSec: .text}
Sections:
  - Name: .text
    Type: SHT_PROGBITS
    Flags: [SHF_ALLOC, SHF_EXECINSTR]
    Address: 0x1100
    Offset: 0x100
    Content: e80b000000c3cccccccccccccccccccc90c3cccccccccccccccccccccccccccc
  - Name: .note.gnu.build-id
    Type: SHT_NOTE
    Offset: 0x120
    AddressAlign: 4
    Notes: [{Name: GNU, Type: NT_GNU_BUILD_ID, Desc: 'aa00aa00aa00aa00aa00aa00aa00aa00aa00aa00'}]
  # DW_TAG_skeleton_unit: low_pc (addr), high_pc (data1), addr_base (sec_offset), dwo_name (string).
  - {Name: .debug_abbrev, Type: SHT_PROGBITS, Content: '014a001101120b73177608000000'}
  # A DWARF 5 skeleton with the unit ID 1122334455667788.
  - Name: .debug_info
    Type: SHT_PROGBITS
    Content: '2800000005000408000000008877665544332211010011000000000000200800000073706c69742e64776f00'
  # One address: 0x1110.
  - {Name: .debug_addr, Type: SHT_PROGBITS, Content: '0c000000050008001011000000000000'}
