#pragma once

#include "core/io/mapped_file.h"

namespace varibatch::io {

// The content of a gzip, bzip2 or Zstandard file, in charged memory. Any other file as it is.
SharedBytes Decompressed(SharedBytes file);

}  // namespace varibatch::io
