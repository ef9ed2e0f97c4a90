// The writers of the formats that docs/export.md describes. They pass all the user's text through
// printable(), so it is valid UTF-8 with no control characters.
#pragma once

#include <memory>

#include "core/export/output.hpp"
#include "core/export/selection.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::exporting {

struct ExportedJob {
  Session session;
  int expected_ranks = 0;
  ChosenRanks ranks;  // also those that are not asked for, so that ids do not depend on what is
  std::optional<std::string> step_glob;
};

class Exporter {
 public:
  virtual ~Exporter() = default;

  // Called once for each rank, on several threads at once and in no order.
  virtual void add(const Selection& selection) = 0;
  // Completes the draft's result.
  virtual void finish() = 0;
};

// The job and the draft have to outlive them.
std::unique_ptr<Exporter> to_perfetto(const ExportedJob& job, const Draft& draft);
std::unique_ptr<Exporter> to_kineto(const ExportedJob& job, const Draft& draft);
std::unique_ptr<Exporter> to_sqlite(const ExportedJob& job, const Draft& draft);
std::unique_ptr<Exporter> to_csv(const ExportedJob& job, const Draft& draft);
std::unique_ptr<Exporter> to_csv_on_stdout();

}  // namespace gpu_profile::exporting
