#include "core/io/wording.h"

#include "absl/strings/escaping.h"

namespace varibatch::io {

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 40;
  size_t size = std::min(text.size(), kLongest);
  // Never within a UTF-8 character.
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(text.substr(0, size)),
                      size < text.size() ? "...'" : "'");
}

std::string Escaped(std::string_view message) {
  return absl::CHexEscape(message.substr(0, std::min<size_t>(message.find('\n'), 200)));
}

std::string QuotedList(std::span<const std::string> names) {
  constexpr size_t kFirstFew = 8;
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == kFirstFew && i + 1 < names.size()) {
      list += ", ...";
      i = names.size() - 1;
    }
    absl::StrAppend(&list, i > 0 ? ", " : "", Quoted(names[i]));
  }
  return list;
}

std::string ColumnsLeftOut(std::span<const std::string> names, std::string_view reason) {
  return absl::StrCat(names.size() == 1 ? "column " : "columns ", QuotedList(names), " (", reason,
                      ")");
}

std::string Counted(Index count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return absl::StrCat(count, " ", noun, count == 1 ? "" : plural);
}

}  // namespace varibatch::io
