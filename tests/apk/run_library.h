// Maps a library straight from an APK, as Android's linker does. A failure ends the program.
#pragma once

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

// Anonymous memory if `fd` is negative, and anywhere if `at` is null.
char* map_bytes(char* at, size_t size, int protection, int fd, off_t offset);

// Loads the plugin.c that starts at `start`, and has it call `callback`.
void run_library(int apk, off_t start, void (*callback)(void));

#ifdef __cplusplus
}
#endif
