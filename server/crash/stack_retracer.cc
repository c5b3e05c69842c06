#include "server/crash/stack_retracer.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace telesym::crash {
namespace {

void WriteChain(const r8::InlineChain& chain, google::protobuf::RepeatedPtrField<v1::Frame>& out) {
  for (const r8::SourceFrame& source : chain) {
    v1::Frame& frame = *out.Add();
    frame.set_function(ValidUtf8(absl::StrCat(source.class_name, ".", source.method)));
    frame.set_file(ValidUtf8(source.source_file));
    frame.set_line(source.line);
  }
}

}  // namespace

r8::RetracedFrame StackRetracer::Retrace(const OpenMapping& open, const r8::ObfuscatedFrame& frame,
                                         v1::CrashFrame& out) {
  const r8::WithoutLine without_line = out.kind() == v1::CODE_KIND_JAVA
                                           ? r8::WithoutLine::kListAsR8
                                           : r8::WithoutLine::kMarkAmbiguous;
  if (build_ != open.build || without_line_ != without_line) {
    build_ = open.build;
    without_line_ = without_line;
    retracer_.emplace(open.mapping, without_line);
    retracer_->StartStack(thrown_);
  }
  r8::RetracedFrame result = retracer_->Next(frame);
  if (result.retraced == r8::Retraced::kNothing) return result;
  if (result.retraced == r8::Retraced::kFully) thrown_.clear();
  out.set_mapping_id(open.build->id);
  out.set_ambiguous(result.ambiguous);
  *out.mutable_obfuscated() = std::move(*out.mutable_frames(0));
  out.clear_frames();
  for (size_t i = 0; i < result.alternatives.size(); ++i) {
    WriteChain(result.alternatives[i],
               i == 0 ? *out.mutable_frames() : *out.add_alternatives()->mutable_frames());
  }
  // Which of the methods that share this code was called cannot be told.
  if (out.obfuscated().folded() && !out.frames().empty()) {
    out.mutable_frames()->rbegin()->set_folded(true);
  }
  return result;
}

}  // namespace telesym::crash
