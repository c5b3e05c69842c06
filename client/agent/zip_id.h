// The `apk:` ID of a ZIP file, from its tail alone.

#ifndef CLIENT_AGENT_ZIP_ID_H_
#define CLIENT_AGENT_ZIP_ID_H_

#include "client/agent/mapped_file.h"

// Whether the file starts with an entry, as Android requires of an archive.
bool telesym_is_zip(const telesym_mapped_file* file);

// SHA-256 from the start of the central directory to the end of the file. False if there is no
// directory, or it is larger than the daemon takes.
bool telesym_zip_digest(telesym_mapped_file* file, uint8_t digest[32]);

#endif  // CLIENT_AGENT_ZIP_ID_H_
