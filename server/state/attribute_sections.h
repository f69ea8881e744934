#pragma once

#include <vector>

#include "core/data/attribute.h"
#include "server/state/section_file.h"

namespace varibatch::server {

// Adds the sections of a dataset's attributes. They refer to the attributes.
void AddAttributeSections(std::span<const Attribute> attributes, std::vector<Section>& sections);

// The inverse. The values stay in the file's memory.
std::vector<Attribute> DecodeAttributes(const SectionFile& file);

}  // namespace varibatch::server
