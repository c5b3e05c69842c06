# A program with no build ID and no names.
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
  # "stripped.debug", and that file's CRC-32.
  - {Name: .gnu_debuglink, Type: SHT_PROGBITS, Content: '73747269707065642e646562756700006088c887'}
