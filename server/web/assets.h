// The files of the web page, which are part of the program.
#pragma once

#include <span>

namespace telesym::web {

struct Asset {
  const char* path;
  const char* type;
  const char* text;
};

std::span<const Asset> Assets();

}  // namespace telesym::web
