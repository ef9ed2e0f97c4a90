// What the passes of the analysis have found. Each result is kept under its own type, so a new pass needs
// no new member in any shared struct.
#pragma once

#include <algorithm>
#include <any>
#include <map>
#include <utility>
#include <vector>

#include "core/model/wire.hpp"

namespace gpu_profile {

enum class Reach : uint8_t {
  local,   // it stays in the process that analyses the rank
  sent,    // the root gets each rank's; the type needs `serialize`
  summed,  // the root gets the sum over all ranks; the type needs `serialize` and `+=`
};

template <Reach reach>
class PassResults {
 public:
  template <class Result>
  void put(Result result) {
    slots_.resize(types().size());
    slots_[slot_of<Result>] = std::move(result);
  }

  // Null if no pass has put one.
  template <class Result>
  [[nodiscard]] const Result* find() const {
    return slots_.empty() ? nullptr : std::any_cast<Result>(&slots_[slot_of<Result>]);
  }

  // An empty one if no pass has put one.
  template <class Result>
  [[nodiscard]] const Result& get() const {
    static const Result empty{};
    const Result* found = find<Result>();
    return found != nullptr ? *found : empty;
  }

  // The same, and leaves none.
  template <class Result>
  Result take() {
    if (find<Result>() == nullptr) return {};
    return std::any_cast<Result>(std::exchange(slots_[slot_of<Result>], {}));
  }

  void add(PassResults added) requires(reach == Reach::summed) {
    slots_.resize(types().size());
    for (size_t slot = 0; slot < added.slots_.size(); ++slot) {
      if (!slots_[slot].has_value()) {
        slots_[slot] = std::move(added.slots_[slot]);
      } else if (added.slots_[slot].has_value()) {
        types()[slot].add(slots_[slot], added.slots_[slot]);
      }
    }
  }

  void save(cereal::BinaryOutputArchive& archive) const {
    for (size_t slot = 0; slot < types().size(); ++slot) {
      const bool is_there = !slots_.empty() && slots_[slot].has_value();
      archive(is_there);
      if (is_there) types()[slot].save(archive, slots_[slot]);
    }
  }

  void load(cereal::BinaryInputArchive& archive) {
    slots_.assign(types().size(), {});
    for (size_t slot = 0; slot < types().size(); ++slot) {
      bool is_there = false;
      archive(is_there);
      if (is_there) types()[slot].load(archive, slots_[slot]);
    }
  }

 private:
  struct Type {
    void (*save)(cereal::BinaryOutputArchive&, const std::any&) = nullptr;
    void (*load)(cereal::BinaryInputArchive&, std::any&) = nullptr;
    void (*add)(std::any& sum, const std::any& added) = nullptr;
  };

  static std::vector<Type>& types() {
    static std::vector<Type> all;
    return all;
  }

  template <class Result>
  static size_t add_type() {
    Type& type = types().emplace_back();
    if constexpr (reach != Reach::local) {
      type.save = [](auto& archive, const std::any& slot) { archive(std::any_cast<const Result&>(slot)); };
      type.load = [](auto& archive, std::any& slot) { archive(slot.emplace<Result>()); };
    }
    if constexpr (reach == Reach::summed) {
      type.add = [](std::any& sum, const std::any& added) {
        std::any_cast<Result&>(sum) += std::any_cast<const Result&>(added);
      };
    }
    return types().size() - 1;
  }

  // Slots are numbered before main. All agents run the same program, so they agree on the numbers.
  template <class Result>
  static inline const size_t slot_of = add_type<Result>();

  std::vector<std::any> slots_;
};

// A summed result that has a row for each key. The value needs `serialize` and `+=`.
template <class Key, class Value>
struct SumsBy {
  using Row = std::pair<Key, Value>;

  std::map<Key, Value> rows;

  // By the values' member `total`; equal ones by their keys.
  [[nodiscard]] std::vector<Row> costliest_first() const {
    std::vector<Row> sorted(rows.begin(), rows.end());
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const Row& a, const Row& b) { return a.second.total > b.second.total; });
    return sorted;
  }
  // Its rows with the keys of `others`, in their order, and empty where it lacks one.
  [[nodiscard]] std::vector<Row> beside(std::vector<Row> others) const {
    for (auto& [key, value] : others) {
      const auto found = rows.find(key);
      value = found == rows.end() ? Value() : found->second;
    }
    return others;
  }
  SumsBy& operator+=(const SumsBy& added) {
    for (const auto& [key, value] : added.rows) rows[key] += value;
    return *this;
  }
  void serialize(auto& archive) { archive(rows); }
};

using LocalResults = PassResults<Reach::local>;
using Totals = PassResults<Reach::summed>;

}  // namespace gpu_profile
