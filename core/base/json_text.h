// JSON that is safe to show in a terminal.
#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace telesym {

// One line of ASCII. JSON itself allows the controls from U+007F to U+009F, which terminals obey.
inline std::string JsonText(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace telesym
