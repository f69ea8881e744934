#include "core/io/npy.h"

#include <re2/re2.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/io/wording.h"

namespace varibatch {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLongestHeader = size_t{16} << 20;

[[noreturn]] void FailDamagedNpy() {
  Fail(Reason::kInvalidData, "has a damaged or truncated .npy header; save or copy it again");
}

// Removes the header from the front of `file` and returns its text, a Python dictionary.
std::string_view TakeHeader(std::string_view& file) {
  if (!absl::ConsumePrefix(&file, kMagic)) {
    Fail(Reason::kInvalidData, "is not a .npy file; save the array with numpy.save");
  }
  if (file.size() < 6) FailDamagedNpy();
  const int version = static_cast<unsigned char>(file[0]);
  if (version < 1 || version > 3) {
    Fail(Reason::kInvalidData, "has .npy version ", version, "; save it as version 1, 2 or 3");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &file[2], length_bytes);
  file.remove_prefix(2 + length_bytes);
  if (length > std::min(file.size(), kLongestHeader)) FailDamagedNpy();
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);
  return header;
}

// The part of the header that the pattern's group matches.
std::string_view ValueOf(std::string_view header, const RE2& entry) {
  std::string_view value;
  if (!RE2::PartialMatch(header, entry, &value)) FailDamagedNpy();
  return value;
}

ElementType ParseType(std::string_view descr) {
  if (descr.starts_with('[')) {
    Fail(Reason::kInvalidData, "holds records with named fields; save a plain array, for example ",
         "from numpy.lib.recfunctions.structured_to_unstructured");
  }
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  if (code.starts_with('O')) {
    Fail(Reason::kInvalidData, "holds pickled Python objects, which are never loaded; save ",
         "array.astype('float32') for features or array.astype(str) for labels");
  }
  if (code == "V2") {
    Fail(Reason::kInvalidData, "holds values of two bytes with no type, as NumPy saves bfloat16; ",
         "save array.astype('float32'), or the tensor in a .safetensors file");
  }
  using enum ElementKind;
  constexpr std::array kKinds = {kSigned, kUnsigned, kUnsigned, kFloat, kByteText, kUtf32Text};
  const size_t kind = std::string_view("ibufSU").find(code.substr(0, 1));
  if (int32_t size = 0; kind < kKinds.size() && !code.empty() &&
                        absl::SimpleAtoi(code.substr(1), &size) && size > 0) {
    return {kKinds[kind], (code[0] == 'U' ? Index{4} : 1) * size, descr.starts_with('>')};
  }
  Fail(Reason::kInvalidData, "has the element type ", io::Quoted(descr),
       "; save real numbers, or text for labels");
}

std::vector<Index> ParseShape(std::string_view value) {
  std::vector<Index> shape;
  for (const std::string_view extent : absl::StrSplit(value, ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &shape.emplace_back())) FailDamagedNpy();
  }
  return shape;
}

}  // namespace

ArrayView ParseNpy(std::string_view file, std::shared_ptr<void> owner) {
  const std::string_view header = TakeHeader(file);
  static const RE2 type(R"(descr['"]\s*:\s*['"]?([^'"]*))", RE2::Latin1);
  static const RE2 shape(R"(shape['"]\s*:\s*\(([^)]*)\))", RE2::Latin1);
  static const RE2 order(R"(fortran_order['"]\s*:\s*(True|False))", RE2::Latin1);
  ArrayView array{ParseType(ValueOf(header, type)), ParseShape(ValueOf(header, shape)),
                  ValueOf(header, order) == "True", file, std::move(owner)};
  CheckSize(array);
  return array;
}

std::string NpyHeader(std::string_view descr, const std::vector<Index>& shape) {
  std::string text = absl::StrCat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", ")}");
  // The data starts on a cache line, after the magic, two version bytes and two of length.
  const Index preamble = std::ssize(kMagic) + 4;
  const Index length = RoundUp(preamble + std::ssize(text) + 1, 64) - preamble;
  text.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length & 255),
                                          static_cast<char>(length >> 8)};
  return absl::StrCat(kMagic, version_and_length, text, "\n");
}

template <typename T>
void WriteNpy(const std::filesystem::path& path, std::span<const T> values,
              const std::vector<Index>& shape) {
  std::ofstream file(path, std::ios::binary);
  file << NpyHeader(absl::StrCat(std::is_integral_v<T> ? "<i" : "<f", sizeof(T)), shape)
       << std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  file.close();
  if (!file) {
    Fail(Reason::kInvalidRequest, path.string(), ": cannot be written (",
         std::generic_category().message(errno), "); choose another path");
  }
}

template void WriteNpy(const std::filesystem::path&, std::span<const float>,
                       const std::vector<Index>&);
template void WriteNpy(const std::filesystem::path&, std::span<const double>,
                       const std::vector<Index>&);
template void WriteNpy(const std::filesystem::path&, std::span<const int64_t>,
                       const std::vector<Index>&);

}  // namespace varibatch
