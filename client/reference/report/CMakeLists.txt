set(names kPage kStyle kScript kChartLibrary kChartLicense)
set(files page.html page.css page.js vendor/chart.umd.min.js vendor/LICENSE.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set(definitions "")
foreach(name file IN ZIP_LISTS names files)
  file(READ ${file} text)
  string(APPEND definitions
    "const std::string_view varibatch::report::${name} = R\"asset(${text})asset\"sv;\n")
endforeach()
file(CONFIGURE OUTPUT assets.cc @ONLY CONTENT [[
#include "client/reference/report/assets.h"
using namespace std::literals;
@definitions@]])

add_library(varibatch_report STATIC
  projection.cc python_lines.cc report.cc ${CMAKE_CURRENT_BINARY_DIR}/assets.cc)
target_link_libraries(varibatch_report PUBLIC varibatch_demo nlohmann_json::nlohmann_json)
