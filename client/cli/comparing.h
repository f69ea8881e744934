#pragma once

#include <string>

#include "client/cli/flags.h"
#include "client/reference/report/report.h"
#include "varibatch/client.h"

// What `compare` and `demo` share.
namespace varibatch::cli {

// Trains `flags.training.model` from each method's batches, or with `flags.length` measures their
// padding. Prints the verdict, and returns the results as JSON.
std::string CompareOn(const client::Client& client, const report::Subject& subject,
                      const CompareFlags& flags);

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
