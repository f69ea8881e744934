#pragma once

#include "core/io/mapped_file.h"
#include "core/io/table.h"

namespace varibatch::io {

// Decodes only the chosen columns, a batch of rows at a time.
Table ReadParquet(const SharedBytes& file, const Request& request);

// Arrow's IPC file (Feather), or its IPC stream, which Hugging Face datasets saves.
Table ReadArrow(const SharedBytes& file, const Request& request);

}  // namespace varibatch::io
