// upload-labels SERVER keep|warn LABEL...: uploads a dataset of labels with the C++ client.
#include <string>
#include <vector>

#include "varibatch/client.h"

int main(int argc, char** argv) {
  std::vector<int64_t> labels;
  for (int i = 3; i < argc; ++i) labels.push_back(std::stoll(argv[i]));
  const varibatch::client::Client client({.server = argv[1]});
  client.UploadDataset("labels",
                       {.labels = labels, .keep_missing = std::string(argv[2]) == "keep"});
}
