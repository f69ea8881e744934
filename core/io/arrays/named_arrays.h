#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/io/array.h"
#include "core/io/table.h"

namespace varibatch::io {

struct OwnedArray {
  ArrayView view;
  std::shared_ptr<void> owner;
};

// A file that is one array. The columns of a matrix can be chosen by position.
Table ReadLoneArray(const OwnedArray& array, const Request& request);

// A file of several arrays, which are its columns. `open` is called at most once for each, and
// not for those that the options rule out.
Table ReadNamedArrays(std::span<const std::string> names,
                      const std::function<OwnedArray(Index)>& open, const Request& request);

}  // namespace varibatch::io
