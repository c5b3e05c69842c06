#include "core/perf/profile_builder.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace telesym::perf {
namespace {

// The start of a stack's key. Its locations follow.
enum KeyPart : uint8_t { kPid, kTid, kProcessName, kThreadName, kFirstLocation };

}  // namespace

ProfileBuilder::ProfileBuilder(std::span<const Quantity> quantities, bool arm) : arm_(arm) {
  Intern("");
  const auto add_type = [this](const Quantity& quantity) {
    pprof::ValueType& type = *profile_.add_sample_type();
    type.set_type(Intern(quantity.type));
    type.set_unit(Intern(quantity.unit));
  };
  add_type({"samples", "count"});
  std::ranges::for_each(quantities, add_type);
  *profile_.mutable_period_type() = profile_.sample_type(1);
  profile_.set_default_sample_type(profile_.sample_type(1).type());
}

int64_t ProfileBuilder::Intern(absl::string_view text) {
  const auto [entry, fresh] = strings_.try_emplace(text, profile_.string_table_size());
  if (fresh) profile_.add_string_table(entry->first);
  return entry->second;
}

std::pair<pprof::Mapping*, bool> ProfileBuilder::FindMapping(absl::string_view path,
                                                             absl::string_view id, uint64_t offset,
                                                             uint64_t size) {
  const int64_t filename = Intern(path);
  const int64_t build_id = Intern(id);
  const auto [entry, fresh] =
      mappings_.try_emplace({filename, build_id, offset, size}, profile_.mapping_size());
  if (fresh) {
    pprof::Mapping& mapping = *profile_.add_mapping();
    mapping.set_id(profile_.mapping_size());
    mapping.set_filename(filename);
    mapping.set_build_id(build_id);
    mapping.set_file_offset(offset);
  }
  return {profile_.mutable_mapping(entry->second), fresh};
}

uint64_t ProfileBuilder::LooseMapping(absl::string_view owner, uint64_t address,
                                      bool has_functions) {
  const auto [mapping, fresh] = FindMapping(owner, "", 0, 0);
  mapping->set_has_functions(has_functions);
  if (fresh || address < mapping->memory_start()) mapping->set_memory_start(address);
  mapping->set_memory_limit(std::max(mapping->memory_limit(), EndOf(address, 1)));
  return mapping->id();
}

uint64_t ProfileBuilder::FindFunction(absl::string_view name) {
  const auto [entry, fresh] = functions_.try_emplace(Intern(name), profile_.function_size() + 1);
  if (fresh) {
    pprof::Function& function = *profile_.add_function();
    function.set_id(entry->second);
    function.set_name(entry->first);
    function.set_system_name(entry->first);
  }
  return entry->second;
}

uint64_t ProfileBuilder::NewLocation(uint64_t mapping, uint64_t address) {
  pprof::Location& location = *profile_.add_location();
  location.set_id(profile_.location_size());
  location.set_mapping_id(mapping);
  location.set_address(address);
  return location.id();
}

uint64_t ProfileBuilder::FindLocation(uint64_t mapping, uint64_t address, uint64_t function) {
  uint64_t& id = locations_[{mapping, address, function}];
  if (id == 0) {
    id = NewLocation(mapping, address);
    if (function != 0) profile_.mutable_location(id - 1)->add_line()->set_function_id(function);
  }
  return id;
}

uint64_t ProfileBuilder::Locate(const Region* region, uint64_t address) {
  if (region == nullptr) return FindLocation(0, address, 0);
  const Image& image = *region->value.image;
  if (image.path == kAnonymous) {
    return FindLocation(LooseMapping(kAnonymous, address, /*has_functions=*/false), address, 0);
  }
  const auto [mapping, fresh] = FindMapping(
      image.path, image.id, region->start + region->value.to_offset, region->end - region->start);
  if (fresh) {
    mapping->set_memory_start(region->start);
    mapping->set_memory_limit(region->end);
  }
  return FindLocation(mapping->id(), address - region->start + mapping->memory_start(), 0);
}

uint64_t ProfileBuilder::LocateNamed(absl::string_view owner, absl::string_view function,
                                     uint64_t address) {
  const uint64_t mapping = LooseMapping(owner, address, /*has_functions=*/true);
  return FindLocation(mapping, address, FindFunction(function));
}

uint64_t ProfileBuilder::LocateUnnamed(uint64_t address) {
  return NewLocation(LooseMapping(kAnonymous, address, /*has_functions=*/false), address);
}

void ProfileBuilder::Name(uint64_t location, absl::string_view owner, absl::string_view function) {
  pprof::Location& named = *profile_.mutable_location(location - 1);
  named.set_mapping_id(LooseMapping(owner, named.address(), /*has_functions=*/true));
  named.add_line()->set_function_id(FindFunction(function));
}

void ProfileBuilder::Add(const Sample& sample, const Process* process, size_t quantity,
                         uint64_t amount,
                         absl::FunctionRef<uint64_t(const Frame&, const Region*)> locate) {
  key_.assign({sample.pid, sample.tid, 0, 0});
  if (process != nullptr) {
    key_[kProcessName] = Intern(process->name());
    key_[kThreadName] = Intern(process->ThreadName(sample.tid));
  }
  ForEachFrame(sample, arm_, [&](const Frame& frame) {
    const bool user = frame.space == Space::kUser;
    const Region* region = user && process != nullptr ? process->Find(frame.address) : nullptr;
    if (user && region == nullptr && frame.is_caller) return false;
    key_.push_back(locate(frame, region));
    return true;
  });
  const auto [entry, fresh] = stacks_.try_emplace(key_, values_.size());
  if (fresh) values_.resize(values_.size() + profile_.sample_type_size());
  ++values_[entry->second];
  values_[entry->second + 1 + quantity] += amount;
  ++sample_count_;
}

void ProfileBuilder::WriteSamples(absl::FunctionRef<void(pprof::Sample&)> write) {
  locations_ = {};
  // In the order in which they were first seen, so that one input always gives one output.
  const size_t width = profile_.sample_type_size();
  std::vector<const std::vector<uint32_t>*> keys(stacks_.size());
  for (const auto& [key, first_value] : stacks_) keys[first_value / width] = &key;
  const int64_t labels[] = {Intern("pid"), Intern("tid"), Intern("process"), Intern("thread")};
  pprof::Sample sample;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::vector<uint32_t>& key = *keys[i];
    sample.Clear();
    sample.mutable_location_id()->Add(key.begin() + kFirstLocation, key.end());
    sample.mutable_value()->Add(values_.begin() + i * width, values_.begin() + (i + 1) * width);
    for (const KeyPart part : {kPid, kTid, kProcessName, kThreadName}) {
      const bool is_number = part == kPid || part == kTid;
      if (!is_number && key[part] == 0) continue;
      pprof::Label& label = *sample.add_label();
      label.set_key(labels[part]);
      if (is_number) {
        // A task that has been reaped is -1.
        label.set_num(static_cast<int32_t>(key[part]));
      } else {
        label.set_str(key[part]);
      }
    }
    write(sample);
  }
}

// pprof takes the first mapping for the main program.
void ProfileBuilder::PutProgramFirst() {
  for (int i = 0; i < profile_.mapping_size(); ++i) {
    const std::string& path = profile_.string_table(profile_.mapping(i).filename());
    if (absl::StartsWith(path, "/") && !absl::EndsWith(path, ".so") &&
        !absl::StrContains(path, ".so.")) {
      profile_.mutable_mapping()->SwapElements(0, i);
      return;
    }
  }
}

pprof::Profile ProfileBuilder::Finish() && {
  WriteSamples([this](pprof::Sample& sample) { profile_.add_sample()->Swap(&sample); });
  PutProgramFirst();
  return std::move(profile_);
}

pprof::Profile ProfileBuilder::FinishEncoded() && {
  auto& fields = *pprof::Profile::GetReflection()->MutableUnknownFields(&profile_);
  WriteSamples([&](const pprof::Sample& sample) {
    sample.SerializeToString(fields.AddLengthDelimited(pprof::Profile::kSampleFieldNumber));
  });
  PutProgramFirst();
  return std::move(profile_);
}

}  // namespace telesym::perf
