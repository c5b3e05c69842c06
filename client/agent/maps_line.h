// Parses one line of /proc/PID/maps. Async-signal-safe.

#ifndef CLIENT_AGENT_MAPS_LINE_H_
#define CLIENT_AGENT_MAPS_LINE_H_

#include "client/agent/mapping.h"

// Fills in all but the name, and points `*permissions` at four letters such as "r-xp". Returns the
// name, which is the line's end, or NULL if the line has another shape or its range is empty.
char* telesym_maps_line_parse(char* line, telesym_mapping* mapping, const char** permissions);

#endif  // CLIENT_AGENT_MAPS_LINE_H_
