#pragma once

#include <memory>

#include "core/base/alias_table.h"
#include "core/plan/target.h"

namespace varibatch {

// Independent rows drawn from a target. Cheap to copy, and thread-safe.
class Darts {
 public:
  Darts(const Target& target, Computation& computation) : rows_(target.rows()) {
    if (target.even()) return;
    table_ = computation.Share({target}, [&] {
      Table table{Buffer<WideAliasSlot>(rows_)};
      BuildAliasTable(target.Probabilities(), table.slots.data());
      return table;
    });
  }

  Index Throw(Random& random) const {
    const Index slot = random.Below(rows_);
    return table_ ? table_->slots[slot].Resolve(slot, random.Unit()) : slot;
  }

  // How many are thrown before a batch is given up as impossible.
  static Index Budget(Index batch_size) { return 200 * batch_size + 2000; }

 private:
  struct Table {
    Buffer<WideAliasSlot> slots;
  };

  Index rows_;
  std::shared_ptr<const Table> table_;
};

}  // namespace varibatch
