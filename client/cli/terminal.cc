#include "client/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace varibatch::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
std::atomic<bool> progress_is_shown = false;

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (const unsigned char byte : text) {
    // UTF-8 writes the second set of controls as C2 80 to C2 9F.
    const bool high_control = byte >= 0x80 && byte < 0xa0 && printable.ends_with('\xc2');
    if (high_control) printable.pop_back();
    if (high_control || absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&printable, "\\u%04x", byte);
    } else {
      printable.push_back(static_cast<char>(byte));
    }
  }
  return printable;
}

void EraseProgress() {
  if (progress_is_shown.exchange(false)) std::cerr << kEraseLine;
}

void Print(std::string_view line) {
  EraseProgress();
  if (!(std::cout << Printable(line) << '\n' << std::flush)) {
    throw std::runtime_error("standard output cannot be written; check where it leads");
  }
}

void PrintParagraph(std::string_view text) {
  constexpr size_t kWidestLine = 100;
  winsize window{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  const size_t width = std::min<size_t>(window.ws_col, kWidestLine);
  while (width > 0 && text.size() > width) {
    const size_t space = text.rfind(' ', width);
    if (space == std::string_view::npos) break;
    Print(text.substr(0, space));
    text.remove_prefix(space + 1);
  }
  Print(text);
}

void PrintTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], Characters(Printable(row[i])));
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      line.append(cell).append(widths[i] + 2 - Characters(cell), ' ');
    }
    Print(absl::StripTrailingAsciiWhitespace(line));
  }
}

void Note(std::string_view line) {
  EraseProgress();
  std::cerr << Printable(line) + '\n';
}

void ShowProgress(std::string_view stage, double fraction) {
  constexpr size_t kBarWidth = 20;
  static const bool on_terminal = isatty(STDERR_FILENO) == 1;
  static std::chrono::steady_clock::time_point next_redraw;
  if (!on_terminal || std::chrono::steady_clock::now() < next_redraw) return;
  next_redraw = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  const std::string bar(static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * kBarWidth), '#');
  const std::string line = absl::StrFormat("[%-*s] %3.0f%% %s", static_cast<int>(kBarWidth), bar,
                                           100 * fraction, Printable(stage));
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  // A line that wrapped could not be erased.
  std::cerr << kEraseLine << line.substr(0, window.ws_col > 0 ? window.ws_col - 1 : 79);
  progress_is_shown = true;
}

}  // namespace varibatch::cli
