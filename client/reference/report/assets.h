#pragma once

#include <string_view>

// The page's files, which the build copies into the program.
namespace varibatch::report {

extern const std::string_view kPage;
extern const std::string_view kStyle;
extern const std::string_view kScript;
extern const std::string_view kChartLibrary;
extern const std::string_view kChartLicense;

}  // namespace varibatch::report
