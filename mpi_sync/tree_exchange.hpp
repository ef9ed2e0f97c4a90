// The agents' Exchange: up and down their tree.
#pragma once

#include "core/profile/exchange.hpp"
#include "mpi_sync/mesh.hpp"

namespace gpu_profile {

class TreeExchange final : public Exchange {
 public:
  // All its calls together end by the deadline.
  TreeExchange(Mesh& mesh, Deadline deadline) : mesh_(mesh), deadline_(deadline) {}

  [[nodiscard]] bool is_root() const override { return mesh_.is_root(); }
  std::vector<std::string> gather(std::string bytes) override;
  std::string broadcast(std::string bytes) override;

 private:
  std::string receive(int from);

  Mesh& mesh_;
  Deadline deadline_;
};

}  // namespace gpu_profile
