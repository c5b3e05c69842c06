#include "core/crash/frame_line.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/crash/fields.h"
#include "core/crash/pattern.h"

namespace telesym::crash {
namespace {

using Shape = FrameLine::Shape;

absl::string_view TakeWord(absl::string_view& text) {
  const auto* end = std::find_if(text.begin(), text.end(), absl::ascii_isspace);
  const absl::string_view word = text.substr(0, end - text.begin());
  text = absl::StripLeadingAsciiWhitespace(text.substr(word.size()));
  return word;
}

// Takes the next word if it is `word`.
bool TakeKeyword(absl::string_view& text, absl::string_view word) {
  absl::string_view rest = text;
  if (!absl::EqualsIgnoreCase(TakeWord(rest), word)) return false;
  text = rest;
  return true;
}

absl::StatusOr<uint64_t> Address(absl::string_view word) {
  if (const auto address = Hex(word)) return *address;
  return absl::InvalidArgumentError("the frame's address is not a 64-bit hexadecimal number");
}

// Drops a parenthesis that never closes and all after it: logcat cuts long lines.
bool DropUnclosed(absl::string_view& text) {
  size_t depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' && depth++ == 0) start = i;
    if (text[i] == ')' && depth > 0) --depth;
  }
  if (depth > 0) text = absl::StripTrailingAsciiWhitespace(text.substr(0, start));
  return depth > 0;
}

// If `text` ends with a word in parentheses that starts with `label`, takes it off and returns
// what follows the label.
std::optional<absl::string_view> TakeLastGroup(absl::string_view& text,
                                               absl::string_view label = "") {
  if (!absl::EndsWith(text, ")")) return std::nullopt;
  size_t depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    if (text[i] == ')') ++depth;
    if (text[i] != '(' || --depth > 0) continue;
    const absl::string_view inside = text.substr(i + 1, text.size() - i - 2);
    if (i > 0 && !absl::ascii_isspace(text[i - 1])) break;
    if (inside == "deleted" || !absl::StartsWithIgnoreCase(inside, label)) break;
    text = absl::StripTrailingAsciiWhitespace(text.substr(0, i));
    return absl::StripAsciiWhitespace(inside.substr(label.size()));
  }
  return std::nullopt;
}

// `name`, `name+12`, `name + 12` or `name+0xc`.
void SetSymbol(absl::string_view text, NativeFrame& frame) {
  if (const size_t plus = text.rfind('+'); plus != text.npos) {
    const absl::string_view number = absl::StripLeadingAsciiWhitespace(text.substr(plus + 1));
    frame.symbol_offset = absl::StartsWithIgnoreCase(number, "0x") ? Hex(number) : Decimal(number);
    if (frame.symbol_offset) text = absl::StripTrailingAsciiWhitespace(text.substr(0, plus));
  }
  if (text != "???") frame.symbol = std::string(text);
}

void TakeBuildId(absl::string_view& text, NativeFrame& frame) {
  frame.cut_short = DropUnclosed(text);
  // Whatever follows the ID is someone's remark.
  if (const size_t end = text.find(')', text.rfind("(BuildId:")); end != text.npos) {
    text = text.substr(0, end + 1);
  }
  const std::optional<absl::string_view> id = TakeLastGroup(text, "BuildId:");
  if (!id) return;
  frame.build_id = BuildId(*id);
  // All zeros means that there is none. Any other that cannot be read has been damaged.
  frame.cut_short = frame.build_id.empty() && id->find_first_not_of('0') != id->npos;
}

// PC PATH [(offset X)] [(symbol+N)] [(BuildId: ID)], read from the right: paths hold spaces.
absl::StatusOr<Shape> ReadTombstone(absl::string_view text, NativeFrame& frame) {
  ASSIGN_OR_RETURN(frame.pc, Address(TakeWord(text)));
  TakeBuildId(text, frame);
  auto offset = TakeLastGroup(text, "offset ");
  if (!offset) {
    if (const auto symbol = TakeLastGroup(text)) SetSymbol(*symbol, frame);
    offset = TakeLastGroup(text, "offset ");
  }
  if (offset) {
    ASSIGN_OR_RETURN(frame.offset, Address(*offset));
  }
  SetMapping(text, frame);
  return Shape::kTombstone;
}

// PC [in symbol] [(PATH+0xADDRESS)] [(BuildId: ID)]
absl::StatusOr<Shape> ReadSanitizer(absl::string_view text, NativeFrame& frame) {
  ASSIGN_OR_RETURN(frame.pc, Address(TakeWord(text)));
  frame.pc_kind = PcKind::kAbsolute;
  TakeBuildId(text, frame);
  const absl::string_view module = TakeLastGroup(text).value_or("");
  if (const size_t plus = module.rfind('+'); plus != module.npos) {
    ASSIGN_OR_RETURN(frame.pc, Address(module.substr(plus + 1)));
    frame.pc_kind = PcKind::kVirtualAddress;
    SetMapping(module.substr(0, plus), frame);
  }
  if (TakeKeyword(text, "in")) SetSymbol(text, frame);
  return Shape::kSanitizer;
}

// PC [unit N] [virt ADDRESS] [symbol+0xN]
absl::StatusOr<Shape> ReadFlutter(absl::string_view text, NativeFrame& frame) {
  const absl::string_view absolute = TakeWord(text);
  ASSIGN_OR_RETURN(frame.pc, Address(absolute));
  frame.pc_kind = PcKind::kAbsolute;
  const bool component = TakeKeyword(text, "unit") && TakeWord(text) != "1";
  if (TakeKeyword(text, "virt")) {
    const absl::string_view address = TakeWord(text);
    // Dart pads both to one width.
    if (text.empty() && address.size() < absolute.size()) {
      return absl::InvalidArgumentError("the frame's address is cut short");
    }
    ASSIGN_OR_RETURN(frame.pc, Address(address));
    frame.pc_kind = PcKind::kVirtualAddress;
    frame.backing = Backing::kFile;
  }
  SetSymbol(text, frame);
  return component ? Shape::kFlutterComponent : Shape::kFlutter;
}

// exact|return ADDRESS ID|no-id|no-module [offset X] "PATH"
absl::StatusOr<Shape> ReadRecord(absl::string_view text, NativeFrame& frame) {
  frame.return_address = absl::EqualsIgnoreCase(TakeWord(text), "return");
  const absl::string_view address = TakeWord(text);
  const absl::string_view id = TakeWord(text);
  const absl::string_view offset = TakeKeyword(text, "offset") ? TakeWord(text) : "";
  if (!absl::ConsumePrefix(&text, "\"") || !absl::ConsumeSuffix(&text, "\"")) {
    return absl::InvalidArgumentError("the frame is cut short, or its path is not in quotes");
  }
  ASSIGN_OR_RETURN(frame.pc, Address(address));
  if (!offset.empty()) {
    ASSIGN_OR_RETURN(frame.offset, Address(offset));
  }
  SetMapping(text, frame);
  const bool in_module = !absl::EqualsIgnoreCase(id, "no-module");
  frame.pc_kind = in_module ? PcKind::kVirtualAddress : PcKind::kAbsolute;
  frame.backing = in_module ? Backing::kFile : Backing::kNone;
  if (in_module && !absl::EqualsIgnoreCase(id, "no-id")) {
    const auto module = ModuleId::Parse(id);
    if (!module.ok()) return absl::InvalidArgumentError("the frame's module ID is damaged");
    frame.build_id = module->ToString();
  }
  return Shape::kRecord;
}

// `body` starts with `#N` and a blank.
absl::StatusOr<std::optional<FrameLine>> ReadNumbered(absl::string_view body) {
  absl::string_view text = body.substr(1);
  NativeFrame frame;
  frame.number = Decimal(TakeWord(text));
  const auto read = TakeKeyword(text, "pc")       ? ReadTombstone
                    : TakeKeyword(text, "abs")    ? ReadFlutter
                    : absl::StartsWith(text, "0") ? ReadSanitizer
                                                  : ReadRecord;
  ASSIGN_OR_RETURN(const Shape shape, read(text, frame));
  return FrameLine{shape, body, std::move(frame)};
}

// Unity passes native frames off as Java: the library is the class and the address is the method.
std::optional<NativeFrame> AsUnityFrame(const JavaFrame& java) {
  const bool library = absl::StartsWith(java.class_name, "lib");
  const bool address = absl::ascii_isdigit(java.method.front()) ||
                       (library && java.method.size() == 8 && java.file == "Native Method");
  const auto pc = Hex(java.method);
  if (!address || !pc) return std::nullopt;
  NativeFrame frame;
  frame.pc = *pc;
  frame.pc_kind = library ? PcKind::kVirtualAddress : PcKind::kAbsolute;
  SetMapping(library ? java.class_name + ".so" : "", frame);
  return frame;
}

std::optional<FrameLine> FindAt(absl::string_view message) {
  // Play Console puts a blank before the parenthesis; logging libraries add the jar after it.
  static const Pattern kAt(R"((?:^|[\s:])(at +([^\s(]+\.[^\s(./]+) ?\((.*)\))(?: ~?\[[^\]]*\])?$)");
  const auto match = kAt.Find(message);
  if (!match) return std::nullopt;
  absl::string_view name = (*match)[2];
  absl::string_view source = (*match)[3];
  JavaFrame frame;
  if (const size_t slash = name.rfind('/'); slash != name.npos) {
    frame.module = std::string(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  const size_t dot = name.rfind('.');
  frame.class_name = std::string(name.substr(0, dot));
  frame.method = std::string(name.substr(dot + 1));
  const size_t colon = source.rfind(':');
  if (int64_t line = 0; colon != source.npos && absl::SimpleAtoi(source.substr(colon + 1), &line)) {
    frame.line = line;
    source = source.substr(0, colon);
  }
  frame.file = std::string(source);
  if (auto native = AsUnityFrame(frame)) return {{Shape::kAt, (*match)[1], *std::move(native)}};
  return {{Shape::kAt, (*match)[1], std::move(frame)}};
}

}  // namespace

absl::StatusOr<std::optional<FrameLine>> FindFrame(absl::string_view message) {
  static const Pattern kNumbered(
      R"(#\d{1,9}\s+(?:pc\s|abs\s+[\da-f]{8}|0x[\da-f]+\s+(?:\(|in\s)|(?:exact|return)\s+0x))");
  if (const auto match = kNumbered.Find(message)) {
    return ReadNumbered(message.substr((*match)[0].data() - message.data()));
  }
  return FindAt(message);
}

}  // namespace telesym::crash
