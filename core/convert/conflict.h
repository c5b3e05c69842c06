// Tells whether two files that carry one ID really come from one build.
#pragma once

#include <optional>
#include <string>

#include "core/convert/file_facts.pb.h"

namespace telesym {

// Only the ID and the facts about the code, which are all that FindConflict reads.
FileFacts CodeFacts(const FileFacts& facts);

// How the files differ, as a clause such as "their code differs", or nothing if they can merge.
std::optional<std::string> FindConflict(const FileFacts& a, const FileFacts& b);

}  // namespace telesym
