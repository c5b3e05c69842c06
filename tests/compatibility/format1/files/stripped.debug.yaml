# The file that the debug link of stripped.yaml names. It is not in the store.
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
Symbols:
  - {Name: linked, Type: STT_FUNC, Section: .text, Value: 0x1110, Size: 2}
