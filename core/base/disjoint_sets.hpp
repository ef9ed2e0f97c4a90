// Values that are joined into sets, each of which is known by one of its values.
#pragma once

#include <map>

namespace gpu_profile {

template <class Value>
class DisjointSets {
 public:
  // A value that was never joined is a set of its own.
  Value root_of(Value value) {
    for (Value parent; (parent = parent_of(value)) != value;) value = parents_[value] = parent_of(parent);
    return value;
  }

  void join(Value one, Value other) {
    const Value root = root_of(one);
    parents_[root_of(other)] = root;
  }

 private:
  [[nodiscard]] Value parent_of(Value value) const {
    const auto known = parents_.find(value);
    return known == parents_.end() ? value : known->second;
  }

  std::map<Value, Value> parents_;
};

}  // namespace gpu_profile
