#pragma once

#include <string>
#include <string_view>
#include <vector>

// Results go to standard output, and all else to standard error.
namespace varibatch::cli {

// Spells out control characters, so that a name in the data cannot command the terminal.
std::string Printable(std::string_view text);

// A line of results. Throws if it cannot be written.
void Print(std::string_view line);
// Running text, broken into lines on a terminal.
void PrintParagraph(std::string_view text);
void PrintTable(const std::vector<std::vector<std::string>>& rows);

// A line for the person watching.
void Note(std::string_view line);
// Redraws one status line, on a terminal only. Any other output erases it.
void ShowProgress(std::string_view stage, double fraction);
void EraseProgress();

}  // namespace varibatch::cli
