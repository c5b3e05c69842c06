// The version that the programs print.
#pragma once

namespace telesym {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace telesym
