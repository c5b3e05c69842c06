// What the lines that history.py adds to a library refer to. None of them has any effect.
#pragma once

extern volatile int trace_level;
void trace_event(const char* format, ...);
