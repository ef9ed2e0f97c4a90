#include "core/import/kineto/traces.hpp"

#include "core/base/parallel.hpp"
#include "core/import/kineto/recording.hpp"

namespace gpu_profile::kineto {

std::vector<Trace> convert_traces(const std::vector<importing::Candidate>& candidates,
                                  const std::string& scratch_folder, importing::LeftOut& left_out) {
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
  for_each_in_parallel(job.ranks.size(),
                       [&](size_t index) { write_rank_recording(session, job, job.ranks[index]); });
}

}  // namespace gpu_profile::kineto
