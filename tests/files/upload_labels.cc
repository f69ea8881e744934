// upload-labels SERVER keep|refuse LABEL...: uploads labels with the C++ client, and prints its
// refusal, if any.
#include <iostream>
#include <string>
#include <vector>

#include "varibatch/client.h"

int main(int argc, char** argv) try {
  std::vector<int64_t> labels;
  for (int i = 3; i < argc; ++i) labels.push_back(std::stoll(argv[i]));
  const varibatch::client::Client client({.server = argv[1]});
  client.UploadDataset("labels",
                       {.labels = labels, .keep_missing = std::string(argv[2]) == "keep"});
} catch (const varibatch::client::Error& error) {
  std::cout << error.what();
}
