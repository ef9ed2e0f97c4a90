// A profile in a few lines, which other users may read: it has no command line, stack, path or sentence.
// docs/formats.md defines its JSON, and docs/sites.md how the losses are counted.
#pragma once

#include <map>
#include <set>

#include "core/model/table.hpp"

namespace gpu_profile {

struct DigestFinding {
  std::string kind, cause{}, reason{};
  std::optional<Time> lost{};  // by the mean GPU, in the whole job
  bool is_estimate = false;    // a window's cost has been carried over to the rest of the job
};

// A node, or a GPU of it, that a finding or an alert of that kind names.
struct Blame {
  std::string host, gpu, kind;

  auto operator<=>(const Blame&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads it
};

struct Digest {
  // What the losses go by.
  enum class Basis : uint8_t { none, traced, estimated, watched };

  std::string job, step, name;
  Time origin_wall{0};
  Time length{0}, traced{0};
  std::string state = "ended";  // one of run_state_names
  uint64_t gpus = 0;
  Basis basis = Basis::none;
  std::vector<DigestFinding> findings;  // the report's first one comes first
  std::map<std::string, uint64_t> alerts;
  // With the UUIDs of their GPUs, unless the job has very many.
  std::map<std::string, std::set<std::string>> nodes;
  std::set<Blame> blamed;

  // Nothing if neither a window nor the watch could tell.
  [[nodiscard]] std::optional<Time> lost() const;
};

inline constexpr std::array basis_names{"", "traced", "estimated", "watched"};

// What a digest is made of. A Summary gives it, and so does a summary.json.
struct DigestSource {
  struct Process {
    std::optional<int> rank;
    size_t program = 0;
    std::string host;
    std::vector<std::pair<std::string, uint64_t>> gpus;  // the UUID, if it is known, and the ordinal
  };
  struct Cost {
    DigestFinding what;  // with its cost in the steady steps
    std::optional<Time> per_step{};
    bool has_period = false;
    std::vector<int> ranks{};
    size_t program = 0;
  };
  struct Raised {
    std::string kind;
    std::vector<std::string> hosts, gpus;
  };
  struct Watched {
    uint64_t steps = 0;
    std::vector<DigestFinding> losses;  // its stalls and slowdowns
    bool slowed_in_window = false;
  };

  Digest known;  // all but what the members below tell
  bool has_gpu_work = false;
  std::vector<Process> processes;
  std::vector<Cost> costs;  // the longest program's first
  std::vector<Raised> alerts;
  std::optional<Watched> watched;
};

Digest make_digest(DigestSource source);

Json digest_json(const Digest& digest);
Json job_json(const Digest& digest);
Json finding_json(const DigestFinding& finding);

}  // namespace gpu_profile
