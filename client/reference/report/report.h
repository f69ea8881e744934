#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/reference/compare/comparison.h"
#include "client/reference/compare/verdict.h"
#include "client/reference/demo/saving.h"

namespace varibatch::report {

struct Subject {
  std::string title;
  // What the Python lines call the dataset.
  std::string name;
  const train::Task& task;
  // A word for each column, where the model has topics.
  std::vector<std::string> vocabulary{};
};

// Everything that the page shows, as JSON. docs/compare.md lists the fields.
std::string ResultsJson(const Subject& subject, const compare::Comparison& comparison,
                        const compare::Verdict& verdict);

// The same for the demo.
std::string SavingsJson(std::string_view description, std::span<const demo::Saving> savings);

// Of either. One page that needs no other file and no network.
std::string HtmlPage(std::string_view results_json);

}  // namespace varibatch::report
