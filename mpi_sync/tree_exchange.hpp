// The agents' Exchange: up and down their tree.
#pragma once

#include "core/pipeline/exchange.hpp"
#include "mpi_sync/mesh.hpp"

namespace gpu_profile {

class TreeExchange final : public Exchange {
 public:
  // All its calls together end by the deadline.
  TreeExchange(Mesh& mesh, Deadline deadline) : mesh_(mesh), deadline_(deadline) {}

  [[nodiscard]] bool is_root() const override { return mesh_.is_root(); }
  [[nodiscard]] size_t size() const override { return static_cast<size_t>(mesh_.size()); }
  std::vector<std::string> gather(std::string bytes) override;
  std::string reduce(std::string bytes, const Combine& combine) override;
  std::string broadcast(std::string bytes) override;
  std::string scatter(std::vector<std::string> parcels) override;
  std::vector<std::string> all_to_all(std::vector<std::string> parcels) override;

 private:
  std::string receive(int from);

  Mesh& mesh_;
  Deadline deadline_;
};

}  // namespace gpu_profile
