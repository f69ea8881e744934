#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>

#include "core/base/buffer.h"
#include "core/io/columnar/arrow_support.h"
#include "core/io/formats.h"

namespace varibatch::io {
namespace {

constexpr Index kLargestBlock = Index{8} << 20;

std::optional<arrow::Compression::type> CompressionOf(std::string_view bytes) {
  if (bytes.starts_with("\x1f\x8b\x08")) return arrow::Compression::GZIP;
  if (bytes.starts_with("\x28\xb5\x2f\xfd")) return arrow::Compression::ZSTD;
  // A frame to skip, as pzstd writes one first.
  if (bytes.size() > 8 && (bytes[0] & 0xf0) == 0x50 && bytes.substr(1, 3) == "\x2a\x4d\x18") {
    return arrow::Compression::ZSTD;
  }
  if (bytes.starts_with("\x04\x22\x4d\x18")) return arrow::Compression::LZ4_FRAME;
  if (bytes.starts_with("BZh") && bytes.substr(0, 10).ends_with("1AY&SY")) {
    return arrow::Compression::BZ2;
  }
  return std::nullopt;
}

}  // namespace

SharedBytes Decompressed(SharedBytes file) {
  const auto compression = CompressionOf(file.bytes);
  if (!compression) return file;
  const auto codec = Check(arrow::util::Codec::Create(*compression));
  const auto stream = Check(
      arrow::io::CompressedInputStream::Make(codec.get(), InputOf(file.bytes), ChargedPool()));

  std::vector<Buffer<char>> blocks;
  Index size = 0;
  for (Index room = 0; size == room;) {
    Buffer<char>& block = blocks.emplace_back(std::clamp<Index>(size, 4096, kLargestBlock));
    room += block.size();
    size += Check(stream->Read(block.size(), block.data()));
  }
  std::shared_ptr<void> owner = AllocateCharged(static_cast<double>(size));
  char* const bytes = static_cast<char*>(owner.get());
  for (Index at = 0; Buffer<char>& block : blocks) {
    const Index count = std::min(block.size(), size - at);
    std::copy_n(block.data(), count, bytes + at);
    at += count;
    block = Buffer<char>();
  }
  return {std::move(owner), {bytes, static_cast<size_t>(size)}};
}

}  // namespace varibatch::io
