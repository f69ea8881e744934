// Prints the rows of ten batches, a batch a line.

#include <varibatch/client.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: print-batches HOST:PORT DATASET\n";
    return 2;
  }
  varibatch::v1::StreamBatchesRequest request;
  request.set_dataset(argv[2]);
  request.mutable_spec()->set_batch_size(16);
  request.mutable_spec()->mutable_poisson_disk();
  request.set_count(10);
  try {
    const varibatch::client::Client client({.server = argv[1]});
    varibatch::client::BatchStream stream = client.Batches(request);
    while (const varibatch::v1::Batch* batch = stream.Next()) {
      for (const int64_t row : batch->indices()) std::cout << row << ' ';
      std::cout << '\n';
    }
  } catch (const varibatch::client::Error& error) {
    std::cerr << error.reason() << ": " << error.what() << '\n';
    return 1;
  }
}
