// An even sample of a series of any length, in bounded memory.
#pragma once

#include <cstddef>
#include <vector>

namespace gpu_profile {

// When it is full, it drops every other value, and from then on keeps half as many of the new ones.
template <class Value, size_t capacity>
class Thinned {
 public:
  // Returns whether the value was kept.
  bool add(const Value& value) {
    if (seen_++ % stride_ != 0) return false;
    if (values_.size() == capacity) {
      for (size_t place = 0; place < capacity / 2; ++place) values_[place] = values_[2 * place];
      values_.resize(capacity / 2);
      stride_ *= 2;
    }
    values_.push_back(value);
    return true;
  }

  [[nodiscard]] const std::vector<Value>& values() const { return values_; }

 private:
  std::vector<Value> values_;
  size_t seen_ = 0, stride_ = 1;
};

}  // namespace gpu_profile
