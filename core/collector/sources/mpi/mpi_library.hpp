// What we ask the program's MPI, and how Open MPI and MPICH differ. Each question is asked on a thread of the
// program that is calling MPI anyway, about arguments that MPI has accepted.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {

// An argument of MPI. A handle is a word, or an int in its low half.
using MpiWord = uintptr_t;

uint64_t mpi_hash(std::initializer_list<uint64_t> numbers);

struct MpiAbi {
  size_t request_size = 0, status_size = 0;
  size_t source_in_status = 0;  // the tag follows it
  MpiWord status_ignore = 0;
  int proc_null = 0;
};

struct MpiGroup {
  uint64_t id = 0;  // equal on all its ranks; 0 if unknown, as that of an intercommunicator is
  int size = 0, rank = 0;
};

class MpiLibrary {
 public:
  static constexpr size_t largest_status = 24;

  void bind(const VendorLibrary& mpi);

  // Whether it is of a kind that we know. If not, nothing else may be asked.
  [[nodiscard]] bool is_known() const { return is_known_; }
  [[nodiscard]] const MpiAbi& abi() const { return abi_; }

  [[nodiscard]] MpiGroup describe(MpiWord communicator) const;
  [[nodiscard]] uint64_t bytes_of(int count, MpiWord datatype) const;
  [[nodiscard]] bool was_cancelled(const std::byte* status) const;

 private:
  [[nodiscard]] uint64_t identify(MpiWord communicator, int size) const;
  [[nodiscard]] std::optional<int> make_key() const;

  bool is_known_ = false;
  MpiAbi abi_;
  MpiWord world_ = 0;
  int (*initialised_)(int*) = nullptr;
  int (*finalised_)(int*) = nullptr;
  int (*size_)(MpiWord, int*) = nullptr;
  int (*rank_)(MpiWord, int*) = nullptr;
  int (*is_inter_)(MpiWord, int*) = nullptr;
  int (*group_)(MpiWord, MpiWord*) = nullptr;
  int (*translate_)(MpiWord, int, const int*, MpiWord, int*) = nullptr;
  int (*free_)(MpiWord*) = nullptr;
  int (*create_key_)(int (*)(MpiWord, int, void*, void*, void*, int*), int (*)(MpiWord, int, void*, void*),
                     int*, void*) = nullptr;
  int (*get_attribute_)(MpiWord, int, MpiWord*, int*) = nullptr;
  int (*set_attribute_)(MpiWord, int, MpiWord) = nullptr;
  int (*type_size_)(MpiWord, int64_t*) = nullptr;
  int (*cancelled_)(const void*, int*) = nullptr;
};

}  // namespace gpu_profile
