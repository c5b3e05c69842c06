# A library with a build ID and a symbol table. checkout calls total.
--- !ELF
FileHeader: {Class: ELFCLASS64, Data: ELFDATA2LSB, Type: ET_DYN, Machine: EM_X86_64}
ProgramHeaders:
  - {Type: PT_LOAD, Flags: [PF_R, PF_X], VAddr: 0x1000, Offset: 0, FirstSec: .text, LastSec: .text}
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
    Notes: [{Name: GNU, Type: NT_GNU_BUILD_ID, Desc: '0102030405060708090a0b0c0d0e0f1011121314'}]
Symbols:
  - {Name: checkout, Type: STT_FUNC, Section: .text, Value: 0x1100, Size: 6}
  - {Name: total, Type: STT_FUNC, Section: .text, Value: 0x1110, Size: 2}
