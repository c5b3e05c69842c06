// The handlers of the three Symbolize calls.

#include "server/rpc/column_writer.h"
#include "server/rpc/method.h"
#include "server/rpc/nested_writer.h"

namespace telesym {
namespace {

absl::Status Symbolize(Library& library, const v1::SymbolizeRequest& request, const Call& call,
                       v1::SymbolizeResponse& response) {
  ASSIGN_OR_RETURN(const std::vector<ModuleLookup> modules,
                   ModuleLookup::OpenAll(library, request.modules(), request.options(), call));
  return WriteNested(modules, request.options(), response);
}

template <typename Request>
absl::Status Answer(Library& library, const Request& request, const Call& call,
                    ColumnWriter& writer, v1::Columns& out) {
  ASSIGN_OR_RETURN(const std::vector<ModuleLookup> modules,
                   ModuleLookup::OpenAll(library, request.modules(), request.options(), call));
  return writer.Write(modules, request.options(), out);
}

absl::Status SymbolizeColumns(Library& library, const v1::SymbolizeColumnsRequest& request,
                              const Call& call, v1::SymbolizeColumnsResponse& response) {
  ColumnWriter writer;
  return Answer(library, request, call, writer, *response.mutable_columns());
}

absl::Status SymbolizeStream(Library& library, const Call& call, Messages& messages) {
  ColumnWriter writer;
  while (true) {
    v1::SymbolizeStreamRequest request;
    if (!messages.Read(request)) return absl::OkStatus();
    v1::SymbolizeStreamResponse response;
    RETURN_IF_ERROR(Answer(library, request, call, writer, *response.mutable_columns()));
    RETURN_IF_ERROR(WriteResponse(messages, response));
  }
}

const MethodRegistration kMethods = {
    Unary(Symbolize),
    Unary(SymbolizeColumns),
    {v1::SymbolizeStreamRequest::descriptor, SymbolizeStream},
};

}  // namespace
}  // namespace telesym
