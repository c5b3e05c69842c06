// What a report itself says, as the API's messages.
#pragma once

#include "core/crash/pc_reading.h"
#include "core/crash/report.h"
#include "telesym/v1/crash.pb.h"

namespace telesym::crash {

// With its threads, but not their frames.
v1::Crash Describe(const Crash& crash);
v1::ReportedFrame Describe(const Frame& frame);
v1::PcReading ToApi(PcReading::Kind reading);

// Works it out from the frames of the stack that is to blame.
void AddFingerprint(const Crash& report, v1::Crash& crash);

}  // namespace telesym::crash
