// A library whose one function is called NAME, and also `run`.

#include "spin.h"

static void NAME(long milliseconds) { spin(milliseconds); }

void (*const run)(long) = NAME;
