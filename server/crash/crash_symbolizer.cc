#include "server/crash/crash_symbolizer.h"

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/crash/grouping/names.h"
#include "server/crash/describe.h"
#include "server/crash/resolve.h"

namespace telesym::crash {
namespace {

using MappingIds = std::set<std::string>;

// What is known of a native frame.
struct Answer {
  const ModuleAnswer* module = nullptr;
  Placement* placement = nullptr;
};

v1::CodeKind KindOf(const NativeFrame& frame, const Placement& placement) {
  const auto is = [&](absl::string_view suffix) { return absl::EndsWith(frame.path, suffix); };
  if (!placement.failure && IsBytecode(placement.reading)) return v1::CODE_KIND_DEX;
  if (absl::StrContains(frame.path, "jit-cache") ||
      absl::StrContains(frame.path, "jit-code-cache") ||
      absl::StrContains(frame.path, "jit-zygote")) {
    return v1::CODE_KIND_JIT;
  }
  // The system keeps compiled code in its dalvik-cache under the name of the DEX file.
  if (is(".oat") || is(".odex") || is("@classes.dex")) return v1::CODE_KIND_OAT;
  const bool method = absl::StrContains(BareName(frame.symbol), '.') && frame.build_id.empty();
  if (frame.backing == Backing::kExtractedDex || is(".jar") || is(".vdex") || is(".dex") ||
      (method && placement.failure &&
       (frame.backing == Backing::kNone || (is(".apk") && frame.member.empty())))) {
    return v1::CODE_KIND_DEX;
  }
  return v1::CODE_KIND_NATIVE;
}

Failure WhyNoSymbol(const Placement& placement) {
  const OpenBuild& build = *placement.build;
  if (!IsBytecode(placement.reading)) {
    return {v1::FRAME_STATUS_NO_SYMBOL, build.id + " has no function there; upload its symbols"};
  }
  // They say which parts of the file were left out, such as compact DEX.
  const std::vector<std::string> warnings = build.index.Warnings();
  if (!warnings.empty()) return {v1::FRAME_STATUS_UNSUPPORTED_INPUT, warnings[0]};
  return {v1::FRAME_STATUS_NO_SYMBOL, build.id + " has no method there"};
}

void WritePlacement(const ModuleAnswer& module, Placement& placement, v1::CrashFrame& out) {
  if (placement.failure) return placement.failure->WriteTo(out);
  out.set_build_id(placement.build->id);
  out.set_inferred(module.inferred);
  out.set_reading(ToApi(placement.reading));
  out.set_reading_assumed(module.reading_assumed);
  switch (placement.answer.status()) {
    case v1::ADDRESS_STATUS_OK:
      out.set_status(v1::FRAME_STATUS_OK);
      out.mutable_frames()->Swap(placement.answer.mutable_frames());
      out.set_function_offset(placement.answer.function_offset());
      if (IsBytecode(placement.reading)) out.set_dex_pc(out.function_offset() / 2);
      return;
    case v1::ADDRESS_STATUS_NO_SYMBOL:
      return WhyNoSymbol(placement).WriteTo(out);
    default:
      return Failure{v1::FRAME_STATUS_OUT_OF_RANGE,
                     absl::StrCat("the pc is outside the code of ", placement.build->id)}
          .WriteTo(out);
  }
}

// A method of DEX, oat or JIT code. Only DEX code that was looked up has a line.
void RetraceMethod(const Crash& crash, const NativeFrame& frame, const Answer& answer,
                   Mappings& mappings, const MappingIds& ids, StackRetracer& retracer,
                   v1::CrashFrame& out) {
  const Placement& placement = *answer.placement;
  if (out.frames().empty()) {
    if (frame.symbol.empty()) return;
    v1::Frame& own = *out.add_frames();
    own.set_function(ValidUtf8(frame.symbol));
    own.set_folded(absl::EndsWith(frame.symbol, "[DEDUPED]"));
  }
  const v1::Frame compiled = out.frames(0);
  const std::string name = out.has_dex_pc() ? compiled.function() : BareName(compiled.function());
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos || out.frames_size() > 1) return;
  r8::ObfuscatedFrame method = {absl::string_view(name).substr(0, dot),
                                absl::string_view(name).substr(dot + 1),
                                compiled.file(),
                                {}};
  MappingChoice choice;
  if (out.has_dex_pc()) {
    method.line = placement.line_is_pc ? out.dex_pc() : compiled.line();
    const FileFacts& facts = placement.build->code[0];
    choice = mappings.ForCode(facts.mapping_id(), answer.module->apk.get());
    if (!choice.open && facts.mapping_id().empty() &&
        choice.failure.status == v1::FRAME_STATUS_NO_ID) {
      choice = mappings.ForClass(method.class_name, ids);
    }
  } else if (!IsForeign(crash, frame.path) && out.status() != v1::FRAME_STATUS_MISMATCH) {
    choice = mappings.ForClass(method.class_name, ids);
  }
  if (choice.open) {
    retracer.Retrace(*choice.open, method, out);
  } else if (out.has_dex_pc() && choice.failure.status != v1::FRAME_STATUS_NO_ID) {
    choice.failure.message = "its mapping: " + choice.failure.message;
    choice.failure.WriteTo(out);
  }
}

void WriteNative(const Crash& crash, const NativeFrame& frame, const Answer& answer,
                 Mappings& mappings, const MappingIds& ids, StackRetracer& retracer,
                 v1::CrashFrame& out) {
  out.set_kind(KindOf(frame, *answer.placement));
  WritePlacement(*answer.module, *answer.placement, out);
  out.set_runtime(
      IsRuntimeFrame(frame.path, frame.symbol) ||
      (!out.frames().empty() && IsRuntimeFrame(frame.path, out.frames().rbegin()->function())));
  if (out.kind() == v1::CODE_KIND_JIT && out.status() == v1::FRAME_STATUS_NO_FILE) {
    out.set_message("JIT code has no file, so only the device's name is known");
  }
  if (out.kind() != v1::CODE_KIND_NATIVE && !out.runtime()) {
    RetraceMethod(crash, frame, answer, mappings, ids, retracer, out);
  }
}

std::optional<r8::RetracedFrame> WriteJava(const JavaFrame& frame, Mappings& mappings,
                                           const MappingIds& ids, StackRetracer& retracer,
                                           v1::CrashFrame& out) {
  out.set_kind(v1::CODE_KIND_JAVA);
  r8::ObfuscatedFrame method = {frame.class_name, frame.method, frame.file, {}};
  if (frame.line && *frame.line >= 0 && *frame.line <= INT32_MAX) method.line = *frame.line;
  v1::Frame& own = *out.add_frames();
  own.set_function(out.reported().symbol());
  own.set_file(ValidUtf8(frame.file));
  own.set_line(method.line.value_or(0));

  const std::string id = MappingIdInFile(frame.file);
  const MappingChoice choice =
      id.empty() ? mappings.ForClass(frame.class_name, ids) : mappings.ForCode(id, nullptr);
  if (!choice.open) {
    choice.failure.WriteTo(out);
    return std::nullopt;
  }
  r8::RetracedFrame result = retracer.Retrace(*choice.open, method, out);
  if (result.retraced == r8::Retraced::kFully) {
    out.set_status(v1::FRAME_STATUS_OK);
  } else {
    const bool has_class = result.retraced == r8::Retraced::kClassOnly;
    Failure{v1::FRAME_STATUS_NO_SYMBOL,
            has_class ? "the mapping has the class, but not this method at this line"
                      : "the mapping does not have the class, so the frame is as printed"}
        .WriteTo(out);
  }
  return result;
}

std::string OriginalClass(const std::string& name, const MappingIds& ids, Mappings& mappings) {
  const MappingChoice choice = mappings.ForClass(name, ids);
  if (!choice.open) return name;
  return std::string(r8::Retracer(choice.open->mapping).OriginalClass(name).value_or(name));
}

}  // namespace

// A report adds only to its last stack, and to the thread that it is describing.
void CrashSymbolizer::FindUpdated(const Crash& crash, bool whole) {
  updated_.clear();
  const size_t first = whole || stacks_.empty() ? 0 : stacks_.size() - 1;
  if (own_thread_ < first) updated_.push_back(own_thread_);
  for (size_t t = first; t < crash.threads.size(); ++t) {
    updated_.push_back(t);
    if (t == stacks_.size()) stacks_.push_back({StackRetracer("")});
    if (crash.threads[t].role == Thread::Role::kThread) own_thread_ = t;
  }
}

absl::Status CrashSymbolizer::Update(const Crash& crash, bool whole, Builds& builds,
                                     Mappings& mappings, Visit visit) {
  FindUpdated(crash, whole);
  std::vector<ModuleFrames::Position> gained;
  for (const size_t t : updated_) {
    const std::vector<Frame>& frames = crash.threads[t].frames;
    for (size_t f = stacks_[t].frames.size(); f < frames.size(); ++f) {
      gained.push_back({t, f});
      if (const auto* java = std::get_if<JavaFrame>(&frames[f].code)) {
        mapping_ids_.insert(MappingIdInFile(java->file));
      }
    }
  }
  mapping_ids_.erase("");
  for (const size_t t : updated_) {
    const std::optional<Exception>& exception = crash.threads[t].exception;
    if (!exception) continue;
    if (stacks_[t].frames.empty()) stacks_[t].retracer = StackRetracer(exception->class_name);
    stacks_[t].exception_class = OriginalClass(exception->class_name, mapping_ids_, mappings);
  }

  const std::vector<ModuleFrames> modules = grouper_.Add(crash, gained);
  for (const ModuleFrames& module : modules) {
    if (!module.id.empty()) builds.Prefetch(module.id);
  }
  std::deque<ModuleAnswer> resolved;
  std::vector<Answer> answers(gained.size());
  for (const ModuleFrames& module : modules) {
    if (builds.call().cancelled()) return CallCancelled();
    ModuleAnswer& answer = resolved.emplace_back(Resolve(crash, module, builds));
    for (size_t i = 0; i < module.positions.size(); ++i) {
      const auto found = std::ranges::lower_bound(gained, module.positions[i]);
      if (found == gained.end() || *found != module.positions[i]) continue;
      answers[found - gained.begin()] = {&answer, &answer.placements[i]};
    }
  }

  for (size_t i = 0; i < gained.size(); ++i) {
    Stack& stack = stacks_[gained[i].thread];
    const Frame& frame = crash.threads[gained[i].thread].frames[gained[i].frame];
    v1::CrashFrame& out = *stack.frames.Add();
    *out.mutable_reported() = Describe(frame);
    std::optional<r8::RetracedFrame> retraced;
    if (const auto* java = std::get_if<JavaFrame>(&frame.code)) {
      retraced = WriteJava(*java, mappings, mapping_ids_, stack.retracer, out);
    } else {
      WriteNative(crash, std::get<NativeFrame>(frame.code), answers[i], mappings, mapping_ids_,
                  stack.retracer, out);
    }
    RETURN_IF_ERROR(visit(frame, out, retraced ? &*retraced : nullptr));
  }
  return absl::OkStatus();
}

v1::Crash CrashSymbolizer::Finish(const Crash& crash, bool hide_runtime) && {
  v1::Crash out = Describe(crash);
  for (size_t t = 0; t < stacks_.size(); ++t) {
    v1::CrashThread& thread = *out.mutable_threads(t);
    if (thread.has_exception()) {
      thread.mutable_exception()->set_class_name(ValidUtf8(stacks_[t].exception_class));
    }
    for (v1::CrashFrame& frame : stacks_[t].frames) {
      if (!hide_runtime || !frame.runtime()) *thread.add_frames() = std::move(frame);
    }
  }
  AddFingerprint(crash, out);
  return out;
}

}  // namespace telesym::crash
