#include "core/plan/source_totals.h"

namespace varibatch {

std::shared_ptr<const SourceTotals> SourceTotals::Of(const Target& target,
                                                     Computation& computation) {
  const Attribute* unit = target.scope().unit;
  return computation.Share({target, target.sources(), unit}, [&] {
    const Index count = target.sources()->value_count();
    SourceTotals totals{Buffer<Index>(count), Buffer<double>(count), Buffer<double>(count)};
    for (Index i = 0; i < target.support_size(); ++i) {
      const Index row = target.SupportRow(i);
      const int32_t source = target.sources()->codes[row];
      const double mass = target.Probability(row);
      ++totals.rows[source];
      totals.masses[source] += mass;
      if (unit != nullptr) totals.means[source] += mass * unit->Number(unit->codes[row]);
    }
    for (Index source = 0; source < count; ++source) {
      if (totals.rows[source] > 0) totals.means[source] /= totals.masses[source];
    }
    return totals;
  });
}

}  // namespace varibatch
