#include "core/methods/repulsive/dpp.h"

namespace varibatch {

Dpp::Dpp(const Inputs& inputs, const std::function<Spectrum()>& decompose, Index batch_size,
         Computation& computation)
    : spectrum_(computation.Share(inputs, decompose)),
      size_(std::min(batch_size, spectrum_->rank())) {
  computation.RequireBatchWork(Work(size_), "use a smaller batch or the method poisson_disk");
  proposals_ = computation.Share(inputs, [&] { return RowProposals::Of(*spectrum_, computation); });
  choice_ = computation.Share({inputs, size_},
                              [&] { return EigenvectorChoice(spectrum_->values, size_); });
}

void Dpp::Draw(const DrawContext& context, Batches& batches, const Finish& finish) const {
  ProjectionDpp projection(*spectrum_, *proposals_, size_);
  std::vector<int32_t> eigenvectors(size_);
  for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
    context.ThrowIfCancelled();
    Random random = context.sequence().Fork(step);
    choice_->Draw(random, eigenvectors);
    const Index drawn = projection.Draw(eigenvectors, random, batches.Rows(step));
    batches.filled[step - batches.steps.first] = finish(random, batches.Rows(step), drawn);
  }
}

Buffer<double> Dpp::Marginals(Computation& computation) const {
  const std::vector<double> chosen = choice_->Marginals();
  const Index rank = spectrum_->rank();
  Buffer<double> marginals(spectrum_->rows);
  computation.ParallelFor("computing marginals", marginals.size(), 4096,
                          [&](Index first, Index last) {
                            for (Index row = first; row < last; ++row) {
                              double sum = 0;
                              for (Index j = 0; j < rank; ++j) {
                                const double entry = spectrum_->vectors[row * rank + j];
                                sum += chosen[j] * entry * entry;
                              }
                              marginals[row] = std::min(sum, 1.0);
                            }
                          });
  return marginals;
}

}  // namespace varibatch
