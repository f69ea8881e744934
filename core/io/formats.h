#pragma once

#include <filesystem>
#include <string>

#include "core/io/mapped_file.h"
#include "core/io/table.h"
#include "core/io/text/records.h"

// Each reader adds a file's rows to `table`. Errors leave it to the caller to name the file.
namespace varibatch::io {

// In lower case, and without that of a compression: ".csv" for "a.CSV.gz".
std::string ExtensionOf(const std::filesystem::path& path);
bool IsBinaryExtension(std::string_view extension);
// Whether files with this extension are in a format that can be read.
bool IsDataExtension(std::string_view extension);

// The content of a compressed file, in charged memory. Any other file as it is.
SharedBytes Decompressed(SharedBytes file);

// Reads a file, or the data files of a folder one after another in natural order of their names.
// Only this one begins its errors with the file at fault.
void ReadPath(const std::filesystem::path& path, Table& table);

// The content tells the format. The extension serves to recognise a damaged binary file.
void ReadAnyFormat(SharedBytes file, std::string_view extension, Table& table);

void ReadNpz(const SharedBytes& file, Table& table);
void ReadSafetensors(const SharedBytes& file, Table& table);
void ReadParquet(const SharedBytes& file, Table& table);
// Arrow's IPC file (Feather), or its IPC stream, which Hugging Face datasets saves.
void ReadArrow(const SharedBytes& file, Table& table);
void ReadJsonLines(Passage rest, Table& table);
// A label on each line, or in one column of a table.
void ReadTextLabels(std::string_view text, Table& table);

}  // namespace varibatch::io
