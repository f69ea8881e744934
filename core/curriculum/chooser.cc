#include "core/curriculum/chooser.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kCandidatesForPlace = 16;
constexpr Index kFewestCandidates = 64;
// Scoring them is most of a step's cost, so beyond so many a place has half as many.
constexpr Index kManyCandidates = 8192;
constexpr Index kListedForPlace = 4;
// A longer list is cut into stretches of similar prompts, so that the cost is linear.
constexpr Index kPlacesInStretch = 32;
// Rates, as multiples of the mean.
constexpr double kLowestRate = 1.0 / 6;
constexpr double kHighestRate = 8;
// After a visit a prompt rests for so much of an epoch.
constexpr double kRest = 0.25;
// How much each recent visit takes from what the next one teaches.
constexpr double kWear = 1;

// Multiples of the golden ratio, from a start. Any stretch of them is spread evenly over [0, 1).
double EvenlySpread(uint64_t start, Index i) {
  const uint64_t bits = start + static_cast<uint64_t>(i) * 0x9e3779b97f4a7c15;
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

Index CandidateCount(const PromptOrder::Source& source, Index batch_size) {
  const auto places = static_cast<Index>(std::ceil(source.share * batch_size));
  const Index usual = std::max(kFewestCandidates, kCandidatesForPlace * places);
  return std::min({source.size, usual, std::max(kManyCandidates, usual / 2)});
}

// Scales them to a mean of about 1, within the bounds.
void ToRates(std::span<double> worths) {
  for (int round = 0; round < 3; ++round) {
    const double mean = std::accumulate(worths.begin(), worths.end(), 0.0) / std::ssize(worths);
    for (double& worth : worths) worth = std::clamp(worth / mean, kLowestRate, kHighestRate);
  }
}

}  // namespace

PromptChooser::PromptChooser(const CurriculumPlan& plan)
    : plan_(plan), random_(plan.seed), visits_(plan.dataset->rows()) {}

Index PromptChooser::Bytes(const CurriculumPlan& plan) {
  constexpr Index kForCandidate = 128;
  return plan.dataset->rows() * Index{sizeof(Visits)} +
         plan.batch_size * kFewestCandidates * kForCandidate;
}

// Systematic rounding: each source is within a prompt of its share.
std::vector<Index> PromptChooser::Quotas(Index step) const {
  const Buffer<PromptOrder::Source>& sources = plan_.order->sources;
  double wanted = EvenlySpread(random_.Fork(0).Bits(), step);
  Index given = 0;
  Index later_prompts = plan_.order->rows.size();
  std::vector<Index> quotas;
  for (const PromptOrder::Source& source : sources) {
    wanted += source.share * plan_.batch_size;
    later_prompts -= source.size;
    // The bounds only take up the error of the sum.
    const Index left = plan_.batch_size - given;
    const Index least = std::max<Index>(0, left - later_prompts);
    quotas.push_back(
        std::clamp(static_cast<Index>(wanted) - given, least, std::min(left, source.size)));
    given += quotas.back();
  }
  return quotas;
}

// Windows of a shuffle, so that every prompt is looked at many times in an epoch.
std::vector<Index> PromptChooser::CandidatePlaces(Index step, Index source) const {
  const PromptOrder::Source& pool = plan_.order->sources[source];
  std::vector<Index> places(CandidateCount(pool, plan_.batch_size));
  const Index count = std::ssize(places);
  const Index windows = CeilDiv(pool.size, count);
  Permutation(pool.size, random_.Fork(1).Fork(source).Fork(step / windows))
      .Fill(std::min(step % windows * count, pool.size - count), places);
  for (Index& place : places) place += pool.first;
  return places;
}

double PromptChooser::RecentVisits(const Visits& visits, Index step) const {
  const double epochs =
      static_cast<double>(step - visits.last_step) * plan_.batch_size / plan_.order->rows.size();
  return visits.recent / (1 + epochs + epochs * epochs / 2);
}

std::vector<PromptChooser::Candidate> PromptChooser::Dues(Index step,
                                                          const PromptOrder::Source& source,
                                                          std::span<const Index> places,
                                                          std::span<const double> spreads) const {
  std::vector<Visits> visits(places.size());
  for (size_t i = 0; i < places.size(); ++i) visits[i] = visits_[plan_.order->rows[places[i]]];
  std::vector<double> rates(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    rates[i] = (spreads[i] * spreads[i] + 1e-6) / (1 + kWear * RecentVisits(visits[i], step));
  }
  ToRates(rates);
  const double epochs_in_step = source.share * plan_.batch_size / source.size;
  const uint64_t start = random_.Fork(2).Bits();
  std::vector<Candidate> candidates(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const double wait = (step - visits[i].last_step) * epochs_in_step;
    double due = rates[i] * wait;
    if (visits[i].last_step < 0) {
      // Similar prompts get unlike head starts, and so come at different times.
      due += EvenlySpread(start, places[i]);
    } else if (wait < kRest) {
      due = wait - kRest;
    }
    candidates[i] = {places[i], due};
  }
  return candidates;
}

// Greedily, by the squared distance to the nearest one taken, times a weight that falls from the
// most due to the least. Where all distances are alike, that takes the most due.
void PromptChooser::TakeUnlike(std::span<Candidate> list, Index count,
                               std::vector<Index>& chosen) const {
  std::ranges::sort(list, &Candidate::IsMoreDueThan);
  const Index size = std::ssize(list);
  const Index dimensions = size > count ? plan_.sketch->dimensions() : 0;
  std::vector<float> points(size * dimensions);
  for (Index i = 0; dimensions > 0 && i < size; ++i) {
    Sketch::Room room;
    std::copy_n(plan_.sketch->Row(plan_.order->rows[list[i].place], room), dimensions,
                &points[i * dimensions]);
  }
  constexpr double kTaken = -1;
  std::vector<double> worths(size, std::numeric_limits<double>::infinity());
  for (; count > 0; --count) {
    const Index next = std::ranges::max_element(worths) - worths.begin();
    chosen.push_back(plan_.order->rows[list[next].place]);
    worths[next] = kTaken;
    for (Index i = 0; dimensions > 0 && i < size; ++i) {
      const double squared =
          SquaredDistance(&points[i * dimensions], &points[next * dimensions], dimensions);
      worths[i] = std::min(worths[i], squared * (size - i));
    }
  }
}

std::vector<Index> PromptChooser::Choose(Index step, const Forecaster& forecaster) const {
  const Buffer<Index>& order = plan_.order->rows;
  std::vector<Index> chosen;
  for (Index source = -1; const Index quota : Quotas(step)) {
    ++source;
    if (quota == 0) continue;
    const std::vector<Index> places = CandidatePlaces(step, source);
    std::vector<Index> rows(places.size());
    std::ranges::transform(places, rows.begin(), [&](Index place) { return order[place]; });
    std::vector<Candidate> candidates =
        Dues(step, plan_.order->sources[source], places, forecaster.Spreads(rows));
    const Index rested =
        std::ranges::count_if(candidates, [](auto& each) { return each.due >= 0; });
    const Index listed =
        plan_.sketch ? std::clamp(rested / 4, quota, kListedForPlace * quota) : quota;
    std::ranges::nth_element(candidates, candidates.begin() + listed - 1,
                             &Candidate::IsMoreDueThan);
    const std::span<Candidate> list = std::span(candidates).first(listed);
    std::ranges::sort(list, {}, &Candidate::place);
    for (Index first = 0; first < quota; first += kPlacesInStretch) {
      const Index last = std::min(quota, first + kPlacesInStretch);
      TakeUnlike({list.begin() + first * listed / quota, list.begin() + last * listed / quota},
                 last - first, chosen);
    }
  }
  return chosen;
}

void PromptChooser::Note(Index step, Index row) {
  Visits& visits = visits_[row];
  visits = {static_cast<int32_t>(step), static_cast<float>(RecentVisits(visits, step) + 1)};
}

}  // namespace varibatch
