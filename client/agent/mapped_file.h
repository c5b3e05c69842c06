// Opens the very file that a mapping maps, whatever its path names now.

#ifndef CLIENT_AGENT_MAPPED_FILE_H_
#define CLIENT_AGENT_MAPPED_FILE_H_

#include "client/agent/maps.h"
#include "client/agent/reader.h"

typedef struct {
  // Negative if the file is out of reach. The caller closes it.
  int fd;
  uint64_t size;
  // The file's start, which nearly always holds all the headers and the note.
  size_t head_size;
  uint8_t head[1024];
} telesym_mapped_file;

// Opens a file only if it is regular and proved to be the one mapped. Finding none is no error.
telesym_error telesym_mapped_file_open(const telesym_maps* maps, const telesym_mapping* mapping,
                                       telesym_mapped_file* file);

telesym_reader telesym_mapped_file_reader(telesym_mapped_file* file);

// The length of the mapping's name without the " (deleted)" that the kernel may have added.
size_t telesym_mapped_file_path_length(const telesym_process* process,
                                       const telesym_mapping* mapping);

#endif  // CLIENT_AGENT_MAPPED_FILE_H_
