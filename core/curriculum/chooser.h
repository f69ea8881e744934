#pragma once

#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/curriculum/forecaster.h"

namespace varibatch {

// Chooses a step's prompts. Each has a rate, in visits for each epoch of its source, and is due
// when its rate times its wait comes to 1. So prompts of equal rates come in turn as in a shuffle,
// and not at random, and every prompt comes again.
//
// A step looks at some candidates from each source. It lists the most due, and takes from that
// list those that are unlike each other.
class PromptChooser {
 public:
  explicit PromptChooser(const CurriculumPlan& plan);
  static Index Bytes(const CurriculumPlan& plan);

  // Every earlier step has been noted.
  std::vector<Index> Choose(Index step, const Forecaster& forecaster) const;
  void Note(Index step, Index row);

 private:
  struct Visits {
    // -1 if there has been none.
    int32_t last_step = -1;
    // How many there had been lately, as of that step.
    float recent = 0;
  };
  struct Candidate {
    bool IsMoreDueThan(const Candidate& other) const {
      return std::tie(due, place) > std::tie(other.due, other.place);
    }

    Index place;
    double due;
  };

  std::vector<Index> Quotas(Index step) const;
  std::vector<Index> CandidatePlaces(Index step, Index source) const;
  std::vector<Candidate> Dues(Index step, const PromptOrder::Source& source,
                              std::span<const Index> places, std::span<const double> spreads) const;
  void TakeUnlike(std::span<Candidate> list, Index count, std::vector<Index>& chosen) const;
  double RecentVisits(const Visits& visits, Index step) const;

  CurriculumPlan plan_;
  Random random_;
  std::vector<Visits> visits_;
};

}  // namespace varibatch
