#include "server/web/assets.h"

namespace telesym::web {
namespace {

constexpr Asset kAssets[] = {
    {
        "/",
        "text/html; charset=utf-8",
#include "server/web/page.html.inc"
    },
    {
        "/page.css",
        "text/css; charset=utf-8",
#include "server/web/page.css.inc"
    },
    {
        "/page.js",
        "text/javascript; charset=utf-8",
#include "server/web/page.js.inc"
    },
    {
        "/icon.svg",
        "image/svg+xml",
#include "server/web/icon.svg.inc"
    },
};

}  // namespace

std::span<const Asset> Assets() { return kAssets; }

}  // namespace telesym::web
