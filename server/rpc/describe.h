// Builds and their indexes as the API's messages.
#pragma once

#include <optional>

#include "server/cache/open_build.h"
#include "server/catalog/catalog.h"
#include "telesym/v1/artifacts.pb.h"

namespace telesym {

// Everything but the index.
void Describe(const BuildRecord& build, v1::Build& out);

// `build` is empty if it is still loading.
void Summarize(const std::optional<BuildOrError>& build, v1::IndexSummary& out);

}  // namespace telesym
