#include "server/http/routes.h"

#include "server/http/handlers.h"
#include "server/metrics/metrics.h"
#include "server/web/assets.h"

namespace telesym::http {
namespace {

Route Fixed(std::string path, Route::Kind kind, const char* type, std::string body) {
  return {.verb = "GET",
          .pattern = std::move(path),
          .kind = kind,
          .serve = [type, body = std::move(body)](Request&) { return Response{type, body}; }};
}

Route Metrics(const Libraries& libraries, Admission& admission) {
  return {.verb = "GET",
          .pattern = "/metrics",
          .kind = Route::Kind::kProbe,
          .serve = [&libraries, &admission](Request&) {
            admission.Publish();
            metrics::SetCacheBytes(libraries.cache().charged(), libraries.options().cache_size);
            return Response{"text/plain; version=0.0.4; charset=utf-8", metrics::Text()};
          }};
}

}  // namespace

std::vector<Route> AllRoutes(const Gateway& gateway, Libraries& libraries) {
  std::vector<Route> routes;
  AddApiRoutes(gateway, libraries, routes);

  const auto add = [&](const char* pattern, Scopes scopes,
                       absl::StatusOr<Response> (*serve)(Libraries&, const Request&)) {
    const auto admit = [&gateway, scopes](Request& request) {
      return Enter(gateway.Admit(scopes, request.Header("authorization")), request);
    };
    routes.push_back(
        {.verb = "GET",
         .pattern = pattern,
         .scopes = scopes,
         .admit = admit,
         .serve = [&libraries, serve](Request& request) { return serve(libraries, request); }});
  };
  add("/v1/search", kUploadScope | kDownloadScope, Search);
  add("/buildid/*/debuginfo", kDownloadScope, DebugInfo);
  add("/buildid/*/executable", kDownloadScope, Executable);
  add("/buildid/*/section/**", kDownloadScope, Section);
  add("/buildid/*/source/**", kDownloadScope, Source);

  routes.push_back(Fixed("/healthz", Route::Kind::kProbe, kText, "ok\n"));
  // It is refused just when work is. The store has no say: an outage would take every replica out
  // at once, with the builds that they have cached.
  routes.push_back(Fixed("/readyz", Route::Kind::kWork, kText, "ready\n"));
  routes.push_back(Metrics(libraries, gateway.admission()));
  for (const web::Asset& asset : web::Assets()) {
    routes.push_back(Fixed(asset.path, Route::Kind::kPage, asset.type, asset.text));
  }

  // The list includes itself.
  const auto list = [](std::string text) {
    return Fixed("/v1/routes", Route::Kind::kWork, kJson, std::move(text));
  };
  routes.push_back(list(""));
  routes.back() = list(DescribeRoutes(routes, gateway.needs_tokens()));
  return routes;
}

}  // namespace telesym::http
