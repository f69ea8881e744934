#pragma once

#include <vector>

#include "core/data/signals.h"
#include "server/state/section_file.h"

namespace varibatch::server {

// `sections` after those that tell the form, which refer to it.
std::vector<Section> WithForm(const SignalForm& form, std::initializer_list<Section> sections);

// Throws unless the record has a form that is in range.
SignalForm ReadForm(const SectionFile& record);

}  // namespace varibatch::server
