#include "server/crash/mappings.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace telesym::crash {
namespace {

Failure NoneNamed() {
  return {v1::FRAME_STATUS_NO_ID,
          "no mapping is named; if the code is obfuscated, name its mapping or APK with --with"};
}

MappingChoice AsMapping(const Builds::Opened& opened) {
  if (!opened.build) return {std::nullopt, opened.failure};
  const absl::StatusOr<r8::Mapping> mapping =
      r8::Mapping::Open(opened.build->index.Attached(Attachment::kMapping));
  if (mapping.ok()) return {OpenMapping{opened.build, *mapping}};
  return {std::nullopt, {v1::FRAME_STATUS_MALFORMED, opened.build->id + " is not a sound mapping"}};
}

// Its `pg_map_id`. ProGuard writes none.
const std::string& OwnId(const OpenMapping& open) { return open.build->code[0].mapping_id(); }

// A short ID is the start of a longer one for the same mapping. Code with none may have any.
bool CanBe(const OpenMapping& open, const std::string& id) {
  const std::string& own = OwnId(open);
  return absl::StartsWith(own, id) || (!own.empty() && absl::StartsWith(id, own));
}

// The IDs in the markers of a build's DEX code; an empty one if there are none.
std::set<std::string> MarkersOf(const OpenBuild& build) {
  std::set<std::string> ids;
  for (const FileFacts& facts : build.code) ids.insert(facts.mapping_id());
  for (const auto* members : {&build.members, &build.compressed_members}) {
    for (const OpenBuild::Member& member : *members) {
      // DEX files elsewhere, such as an SDK's in assets/, have mappings of their own.
      if (!absl::StrContains(member.name, '/')) ids.insert(member.facts.mapping_id());
    }
  }
  if (ids.size() > 1) ids.erase("");
  return ids;
}

}  // namespace

std::string MappingIdInFile(absl::string_view source_file) {
  if (!absl::ConsumePrefix(&source_file, "r8-map-id-")) return "";
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(absl::StrCat("r8:", source_file));
  return id.ok() ? id->ToString() : "";
}

Mappings::Mappings(Builds& builds, Reply& reply) : builds_(builds) {
  std::vector<const OpenBuild*> code;
  for (const Builds::Opened* opened : builds.named()) {
    if (!opened->build) {
      if (!lacking_ || MayPass(opened->failure.status)) lacking_ = opened->failure;
    } else if (MappingChoice choice = AsMapping(*opened); choice.open) {
      named_.push_back(*std::move(choice.open));
    } else {
      code.push_back(opened->build.get());
    }
  }
  std::set<std::string> markers;
  for (const OpenBuild* build : code) {
    for (const std::string& id : MarkersOf(*build)) {
      AddDefault(ForCode(id, build->is_apk ? build : nullptr));
      if (!id.empty()) markers.insert(id);
    }
  }
  for (const OpenMapping& open : named_) {
    const auto fits = [&](const std::string& id) { return CanBe(open, id); };
    if (markers.empty() || std::ranges::any_of(markers, fits)) {
      AddDefault({open});
    } else {
      reply.Note(absl::StrCat(open.build->id, " is not used: the named code's mapping is ",
                              *markers.begin()));
    }
  }
}

void Mappings::AddDefault(MappingChoice choice) {
  if (!choice.open) {
    if (choice.failure.status != v1::FRAME_STATUS_NO_ID) lacking_ = choice.failure;
  } else if (std::ranges::none_of(defaults_, [&](const OpenMapping& other) {
               return other.build->id == choice.open->build->id;
             })) {
    defaults_.push_back(*std::move(choice.open));
  }
}

MappingChoice Mappings::ForCode(const std::string& mapping_id, const OpenBuild* apk) {
  const auto fits = [&](const OpenMapping& open) { return CanBe(open, mapping_id); };
  if (std::ranges::count_if(named_, fits) == 1) return {*std::ranges::find_if(named_, fits)};

  MappingChoice choice = {std::nullopt, NoneNamed()};
  if (apk != nullptr) {
    MappingChoice tied =
        AsMapping(builds_.Get(MappingTiedTo(*ModuleId::Parse(apk->id))->ToString()));
    if (tied.open ? CanBe(*tied.open, mapping_id) : MayPass(tied.failure.status)) return tied;
    if (tied.failure.status == v1::FRAME_STATUS_AMBIGUOUS) choice = std::move(tied);
  }
  return mapping_id.empty() ? choice : AsMapping(builds_.Want(mapping_id, "mapping.txt", 1));
}

MappingChoice Mappings::ForClass(absl::string_view class_name,
                                 const std::set<std::string>& own_ids) {
  if (own_ids.size() == 1) return ForCode(*own_ids.begin(), nullptr);
  if (own_ids.size() > 1) {
    return {std::nullopt, {v1::FRAME_STATUS_AMBIGUOUS, "the crash's frames name several mappings"}};
  }
  if (defaults_.empty() || (lacking_ && MayPass(lacking_->status))) {
    return {std::nullopt, lacking_.value_or(NoneNamed())};
  }
  const auto has_class = [&](const OpenMapping& open) {
    return open.mapping.FindClass(class_name).has_value();
  };
  if (std::ranges::count_if(defaults_, has_class) > 1) {
    return {std::nullopt,
            {v1::FRAME_STATUS_AMBIGUOUS, "several mappings have the class; name only one"}};
  }
  const auto found = std::ranges::find_if(defaults_, has_class);
  return {found != defaults_.end() ? *found : defaults_[0]};
}

}  // namespace telesym::crash
