// Code that a test can find in the file by searching for its bytes.

__asm__(
    ".text\n"
    ".globl marker\n"
    ".type marker, %function\n"
    "marker: .ascii \"<fixture marker>\"\n");
