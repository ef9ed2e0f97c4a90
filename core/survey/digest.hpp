// A profile in a few lines, which other users may read: it has no command line, stack, path or sentence.
// docs/formats.md defines its JSON, and docs/sites.md how the losses are counted.
#pragma once

#include <map>
#include <set>

#include "core/base/intervals.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

struct DigestFinding {
  std::string kind, cause{}, reason{};
  std::optional<Time> lost{};  // by the mean GPU, in the whole job
  bool is_estimate = false;    // what was seen of a part of the job is taken to hold for the rest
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
  // Whether a part of that is an estimate.
  [[nodiscard]] bool has_estimate() const;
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
    std::vector<int> ranks{};
    Time since{0};
    bool has_ended = false;
  };
  struct Watched {
    uint64_t steps = 0;
    std::vector<DigestFinding> losses;  // its stalls and slowdowns
    std::vector<Interval> slowdowns{};
    std::optional<Time> step{};      // the length of the latest
    std::map<int, Time> lateness{};  // by rank
  };

  Digest known;  // all but what the members below tell
  bool has_gpu_work = false;
  Interval window;
  Time start_and_end{0};  // the window's time in the phases that a job has only once
  std::vector<Process> processes;
  std::vector<Cost> costs;  // the longest program's first
  std::vector<Raised> alerts;
  std::optional<Watched> watched;
};

Digest make_digest(DigestSource source);

// The parts of make_digest. They need the digest's length, GPUs and nodes.
void add_losses(const DigestSource& source, const std::map<size_t, size_t>& gpus_of_program, Digest& digest);
void add_blame(const DigestSource& source, Digest& digest);

Json digest_json(const Digest& digest);
Json job_json(const Digest& digest);
Json finding_json(const DigestFinding& finding);

}  // namespace gpu_profile
