#pragma once

#include <filesystem>
#include <string>

#include "core/io/mapped_file.h"
#include "core/io/table.h"

namespace varibatch::io {

// In lower case, and without that of a compression: ".csv" for "a.CSV.gz".
std::string ExtensionOf(const std::filesystem::path& path);

// Whether files with this extension are in a format that can be read.
bool IsDataExtension(std::string_view extension);

// Reads a file of any format, which is told by its content. The extension serves to recognise a
// damaged binary file. Errors leave it to the caller to name the file.
Table ReadTable(SharedBytes file, std::string_view extension, const Request& request);

}  // namespace varibatch::io
