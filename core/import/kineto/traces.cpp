#include "core/import/kineto/traces.hpp"

#include <filesystem>

#include "core/base/parallel.hpp"
#include "core/base/progress.hpp"
#include "core/import/kineto/recording.hpp"

namespace gpu_profile::kineto {

std::vector<Trace> convert_traces(const std::vector<importing::Candidate>& candidates,
                                  const std::string& scratch_folder, importing::LeftOut& left_out) {
  uint64_t bytes = 0;
  for (const importing::Candidate& candidate : candidates) {
    std::error_code unknown;
    if (const uint64_t size = std::filesystem::file_size(candidate.path, unknown); !unknown) bytes += size;
  }
  const ProgressStage reading("reading", bytes, ProgressStage::bytes);
  std::vector<Trace> all(candidates.size()), converted;
  const auto convert = [&](size_t index) {
    all[index] = convert_trace(candidates[index].path, scratch_folder + "/" + std::to_string(index));
  };
  for (const size_t index : read_candidates(candidates, {".json", ".pt.trace.json"}, left_out, convert))
    converted.push_back(std::move(all[index]));
  return converted;
}

void import_traces(std::vector<Trace> traces, Session& session) {
  const TracedJob job = arrange_ranks(std::move(traces));
  for (const std::string& note : job.notes) tell_user(note);
  session.launched_wall = Time(job.start_ns);
  ProgressStage converting("converting", job.ranks.size(), "ranks");
  for_each_in_parallel(job.ranks.size(), [&](size_t index) {
    write_rank_recording(session, job, job.ranks[index]);
    converting.advance();
  });
}

}  // namespace gpu_profile::kineto
