// Keeps background work from delaying lookups.
#pragma once

namespace telesym {

// Lowers this thread's priority for good, and that of the threads it starts. A failure is ignored.
void GiveWayToLookups();

}  // namespace telesym
