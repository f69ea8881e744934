#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

#include "core/io/arrays/named_arrays.h"
#include "core/io/formats.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

using nlohmann::json;

constexpr uint64_t kLongestHeader = uint64_t{16} << 20;

[[noreturn]] void FailDamagedTensors() {
  Fail(Reason::kInvalidData,
       "has a damaged safetensors header or is truncated; save or copy it again");
}

ElementType ParseType(const json& tensor) {
  using enum ElementKind;
  static const std::map<std::string, ElementType> types = {
      {"F16", {kFloat, 2}},      {"F32", {kFloat, 4}},    {"F64", {kFloat, 8}},
      {"I8", {kSigned, 1}},      {"I16", {kSigned, 2}},   {"I32", {kSigned, 4}},
      {"I64", {kSigned, 8}},     {"U8", {kUnsigned, 1}},  {"U16", {kUnsigned, 2}},
      {"U32", {kUnsigned, 4}},   {"U64", {kUnsigned, 8}}, {"BOOL", {kUnsigned, 1}},
      {"BF16", {kBrainFloat, 2}}};
  const auto name = tensor.find("dtype");
  if (name == tensor.end() || !name->is_string()) FailDamagedTensors();
  const auto type = types.find(name->get<std::string>());
  if (type == types.end()) {
    Fail(Reason::kInvalidData, "has the element type ", Quoted(name->get<std::string>()),
         "; save it as bfloat16, float16 or float32");
  }
  return type->second;
}

std::vector<Index> ParseSizes(const json& tensor, const char* key) {
  const auto list = tensor.find(key);
  if (list == tensor.end() || !list->is_array()) FailDamagedTensors();
  std::vector<Index> sizes;
  for (const json& size : *list) {
    if (!size.is_number_unsigned() || size.get<Index>() < 0) FailDamagedTensors();
    sizes.push_back(size.get<Index>());
  }
  return sizes;
}

ArrayView ParseTensor(const json& tensor, const SharedBytes& data) {
  const std::vector<Index> ends = ParseSizes(tensor, "data_offsets");
  if (ends.size() != 2 || ends[0] > ends[1] || ends[1] > std::ssize(data.bytes))
    FailDamagedTensors();
  ArrayView array{ParseType(tensor), ParseSizes(tensor, "shape"), /*fortran_order=*/false,
                  data.bytes.substr(ends[0], ends[1] - ends[0]), data.owner};
  CheckSize(array);
  return array;
}

}  // namespace

void ReadSafetensors(const SharedBytes& file, Table& table) {
  uint64_t length = 0;
  if (file.bytes.size() < sizeof(length)) FailDamagedTensors();
  std::memcpy(&length, file.bytes.data(), sizeof(length));
  const std::string_view rest = file.bytes.substr(sizeof(length));
  if (length > std::min(rest.size(), kLongestHeader)) FailDamagedTensors();
  json header = json::parse(rest.substr(0, length), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) FailDamagedTensors();
  header.erase("__metadata__");

  std::vector<std::string> names;
  for (const auto& tensor : header.items()) names.push_back(tensor.key());
  const auto open = [&](Index i) {
    return ParseTensor(header[names[i]], {file.owner, rest.substr(length)});
  };
  ReadNamedArrays(names, open, table);
}

}  // namespace varibatch::io
