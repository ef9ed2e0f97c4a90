#include "core/session/endings.hpp"

#include "core/base/text.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

std::optional<int> int_field(const Fields& fields, const char* name) {
  return parse_number<int>(field(fields, name));
}

}  // namespace

Fields to_fields(const ProcessEnd& end) {
  Fields fields{{"pid", std::to_string(end.pid)}};
  if (end.at) fields["at"] = to_field(*end.at);
  if (end.status) fields["status"] = std::to_string(*end.status);
  if (end.running) fields["running"] = "1";
  if (end.out_of_memory) fields["out-of-memory"] = "1";
  if (end.execs) fields["execs"] = "1";
  if (end.unwritable) fields["unwritable"] = "1";
  if (end.stopped_at) fields["stopped-at"] = to_field(*end.stopped_at);
  return fields;
}

Fields to_fields(const TaskEnd& end) {
  return {{"task", end.task}, {"pid", std::to_string(end.pid)}, {"status", std::to_string(end.status)}};
}

Fields to_fields(const JobEnd& end) {
  return {{"at", to_field(end.at)}, {"cause", end.by_time_limit ? "time-limit" : "sigterm"}};
}

ProcessEnd to_process_end(const Fields& fields) {
  return {.pid = int_field(fields, "pid").value_or(0),
          .at = time_field(fields, "at"),
          .status = int_field(fields, "status"),
          .running = fields.contains("running"),
          .out_of_memory = fields.contains("out-of-memory"),
          .execs = fields.contains("execs"),
          .unwritable = fields.contains("unwritable"),
          .stopped_at = time_field(fields, "stopped-at")};
}

TaskEnd to_task_end(const Fields& fields) {
  return {field(fields, "task"), int_field(fields, "pid").value_or(0),
          int_field(fields, "status").value_or(0)};
}

JobEnd to_job_end(const Fields& fields) {
  return {time_field(fields, "at").value_or(Time(0)), field(fields, "cause") == "time-limit"};
}

Fields task_end_facts(const TaskEnd& end) {
  if (end.status == 0) return {};
  return {{recording::fact::task_end_prefix + end.task, encode_fields(to_fields(end))}};
}

}  // namespace gpu_profile
