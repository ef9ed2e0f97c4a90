#include "core/collector/sources/mpi/mpi_library.hpp"

#include <array>

#include "core/recording/format.hpp"

namespace gpu_profile {
namespace {

constexpr MpiAbi open_mpi_abi{.request_size = sizeof(void*),
                              .status_size = 24,
                              .source_in_status = 0,
                              .status_ignore = 0,
                              .proc_null = -2};
constexpr MpiAbi mpich_abi{.request_size = sizeof(int),
                           .status_size = 20,
                           .source_in_status = 8,
                           .status_ignore = 1,
                           .proc_null = -1};
constexpr MpiWord world_of_mpich = 0x44000000;

}  // namespace

uint64_t mpi_hash(std::initializer_list<uint64_t> numbers) {
  return recording::checksum(
      {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(uint64_t)});
}

void MpiLibrary::bind(const VendorLibrary& mpi) {
  void (*world_of_open_mpi)() = nullptr;
  // The program may have a copy of that object, which is then the one that counts.
  const auto program = VendorLibrary::program();
  const bool is_open_mpi = (program && program->bind("ompi_mpi_comm_world", world_of_open_mpi)) ||
                           mpi.bind("ompi_mpi_comm_world", world_of_open_mpi);
  world_ = is_open_mpi ? reinterpret_cast<MpiWord>(world_of_open_mpi) : world_of_mpich;
  abi_ = is_open_mpi ? open_mpi_abi : mpich_abi;
  // Asking an MPI of another kind about MPICH's handle would end the job.
  void (*mark_of_mpich)() = nullptr;
  is_known_ =
      (is_open_mpi || mpi.bind("MPIR_Dup_fn", mark_of_mpich)) && mpi.bind("PMPI_Initialized", initialised_) &&
      mpi.bind("PMPI_Finalized", finalised_) && mpi.bind("PMPI_Comm_size", size_) &&
      mpi.bind("PMPI_Comm_rank", rank_) && mpi.bind("PMPI_Comm_test_inter", is_inter_) &&
      mpi.bind("PMPI_Comm_group", group_) && mpi.bind("PMPI_Group_translate_ranks", translate_) &&
      mpi.bind("PMPI_Group_free", free_) && mpi.bind("PMPI_Comm_create_keyval", create_key_) &&
      mpi.bind("PMPI_Comm_get_attr", get_attribute_) && mpi.bind("PMPI_Comm_set_attr", set_attribute_) &&
      mpi.bind("PMPI_Type_size_x", type_size_) && mpi.bind("PMPI_Test_cancelled", cancelled_);
  ::dlerror();
}

// The id is kept as an attribute of the communicator, so it ends with it. A handle may be used again.
MpiGroup MpiLibrary::describe(MpiWord communicator) const {
  int has_begun = 0, has_ended = 0, is_inter = 0;
  MpiGroup group;
  // A program that uses only sessions has no world.
  if (initialised_(&has_begun) != 0 || has_begun == 0 || finalised_(&has_ended) != 0 || has_ended != 0 ||
      is_inter_(communicator, &is_inter) != 0 || is_inter != 0 || size_(communicator, &group.size) != 0 ||
      rank_(communicator, &group.rank) != 0)
    return {};
  static const std::optional<int> key = make_key();
  MpiWord id = 0;
  int is_kept = 0;
  if (!key || get_attribute_(communicator, *key, &id, &is_kept) != 0) return {};
  if (is_kept == 0) set_attribute_(communicator, *key, id = identify(communicator, group.size));
  group.id = id;
  return group;
}

std::optional<int> MpiLibrary::make_key() const {
  const auto copy_nothing = [](MpiWord, int, void*, void*, void*, int* is_copied) { return *is_copied = 0; };
  const auto free_nothing = [](MpiWord, int, void*, void*) { return 0; };
  int key = 0;
  return create_key_(copy_nothing, free_nothing, &key, nullptr) == 0 ? std::optional(key) : std::nullopt;
}

// A hash of its size and of the world's ranks of its first, second and last member; 0 if unknown.
uint64_t MpiLibrary::identify(MpiWord communicator, int size) const {
  std::array<int, 4> identity{0, 0, 0, size};
  MpiWord group = 0, everybody = 0;
  if (group_(communicator, &group) != 0) return 0;
  const std::array<int, 3> members{0, std::min(1, size - 1), size - 1};
  if (group_(world_, &everybody) == 0) {
    translate_(group, members.size(), members.data(), everybody, identity.data());
    free_(&everybody);
  }
  free_(&group);
  return recording::checksum({reinterpret_cast<const char*>(&identity), sizeof identity});
}

// With no elements, the type may be null.
uint64_t MpiLibrary::bytes_of(int count, MpiWord datatype) const {
  int64_t size = 0;
  if (count <= 0 || type_size_(datatype, &size) != 0 || size < 0) return 0;
  return static_cast<uint64_t>(count) * static_cast<uint64_t>(size);
}

bool MpiLibrary::was_cancelled(const std::byte* status) const {
  int flag = 0;
  return cancelled_(status, &flag) == 0 && flag != 0;
}

}  // namespace gpu_profile
