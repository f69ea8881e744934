#pragma once

#include "core/io/mapped_file.h"
#include "core/io/table.h"

namespace varibatch::io {

// The format: eight bytes of length, a JSON header that long, then the tensors' bytes.
Table ReadSafetensors(const SharedBytes& file, const Request& request);

}  // namespace varibatch::io
