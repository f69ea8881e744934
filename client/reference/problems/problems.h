#pragma once

#include <string>
#include <vector>

#include "client/reference/train/task.h"
#include "core/base/random.h"

// The generated data of `varibatch demo`. Each problem was made to suit one method, and its sizes
// were chosen on seeds from 100 up.
namespace varibatch::problems {

// Word counts of documents on four common topics and eight that have 0.2% each. The test
// documents have all topics equally often.
train::Task RareTopics(Random random);
std::vector<std::string> TopicWords();

// Two noisy views of each item. Items fall into 64 subjects, within which they differ little.
train::Task Pairs(Random random);

// Points of four classes. Nine in ten lie in their class's own far cluster, and the rest on its arm
// of a spiral.
train::Task MostlyEasyPoints(Random random);

}  // namespace varibatch::problems
