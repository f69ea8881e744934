#include "server/base/name.h"

#include <utf8_validity.h>

#include "core/base/error.h"

namespace varibatch::server {
namespace {

constexpr size_t kLongestName = 200;

bool HasControlCharacter(std::string_view text) {
  unsigned char before = 0;
  for (const unsigned char byte : text) {
    // In UTF-8 the second range of controls, U+0080 to U+009F, is C2 80 to C2 9F.
    if (byte < 0x20 || byte == 0x7F || (before == 0xC2 && byte < 0xA0)) return true;
    before = byte;
  }
  return false;
}

}  // namespace

void ValidateName(std::string_view thing, std::string_view name) {
  if (name.empty() || name.size() > kLongestName) {
    Fail(Reason::kInvalidRequest, "the ", thing, "'s name is ", name.size(),
         " bytes long; it must be between 1 and ", kLongestName);
  }
  if (!utf8_range::IsStructurallyValid(name) || HasControlCharacter(name)) {
    Fail(Reason::kInvalidRequest, "the ", thing,
         "'s name must be UTF-8 with no control characters");
  }
}

}  // namespace varibatch::server
