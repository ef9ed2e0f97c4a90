#include "core/import/nsys/captures.hpp"

#include "core/base/parallel.hpp"
#include "core/base/progress.hpp"
#include "core/import/nsys/own_export.hpp"

namespace gpu_profile::nsys {
namespace {

std::string unpacked_path(const std::string& scratch_folder, size_t index) {
  return scratch_folder + "/" + std::to_string(index) + ".sqlite";
}

}  // namespace

std::vector<Capture> survey_captures(const std::vector<importing::Candidate>& databases,
                                     const std::string& scratch_folder, importing::LeftOut& left_out) {
  Database::sort_in(scratch_folder);
  std::vector<Capture> all(databases.size()), surveyed;
  ProgressStage reading("reading", databases.size(), "exports");
  const auto survey = [&](size_t index) {
    Database database(databases[index].path, unpacked_path(scratch_folder, index));
    all[index] = survey_capture(database, databases[index].path);
    reading.advance();
  };
  for (const size_t index : read_candidates(databases, {".sqlite", ".nsys.sqlite"}, left_out, survey))
    surveyed.push_back(std::move(all[index]));
  return surveyed;
}

void import_captures(std::vector<Capture> captures, const std::string& scratch_folder, Session& session) {
  CapturedJob job = arrange_captures(std::move(captures));
  for (const std::string& note : job.notes) tell_user(note);
  if (const auto lacking = std::ranges::find_if(job.captures, &Capture::lacks_payloads);
      lacking != job.captures.end()) {
    tell_user(lacking->path +
              " lacks the sizes of NCCL's calls or the stacks of Python's samples. To have them, export its "
              "report again with nsys export --type sqlite --include-json=true");
  }
  session.launched_wall = Time(job.span.start);
  restore_own_job(job, session);
  ProgressStage converting("converting", job.captures.size(), "exports");
  for_each_in_parallel(job.captures.size(), [&](size_t index) {
    const Capture& capture = job.captures[index];
    try {
      Database database(capture.path, unpacked_path(scratch_folder, index));
      write_capture(database, session, job, capture);
      converting.advance();
    } catch (const Refusal& refusal) {
      throw std::runtime_error(capture.path + " " + refusal.what());
    }
  });
}

}  // namespace gpu_profile::nsys
