#pragma once

#include <string>

namespace varibatch::cli {

// The files that results go to, which are checked before the work begins.
class ReportFiles {
 public:
  ReportFiles(std::string page, std::string results);

  void Write(const std::string& results_json) const;

 private:
  std::string page_;
  // Optional.
  std::string results_;
};

}  // namespace varibatch::cli
