#include "core/session/session.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

constexpr size_t token_length = 24;
constexpr std::string_view token_digits = "0123456789abcdef";

}  // namespace

std::string make_token() {
  std::string token(token_length, '\0');
  if (::syscall(SYS_getrandom, token.data(), token.size(), 0) != token_length)
    throw_errno("cannot get random bytes");
  for (char& digit : token) digit = token_digits[static_cast<unsigned char>(digit) % token_digits.size()];
  return token;
}

bool is_token(std::string_view text) {
  return text.size() == token_length && text.find_first_not_of(token_digits) == std::string_view::npos;
}

Fields to_fields(const Session& session) {
  Fields fields{{"token", session.token},
                {"folder", session.folder},
                {"shown-folder", session.shown_folder},
                {"job", session.job},
                {"step", session.step},
                {"name", session.name},
                {"launched", to_field(session.launched_wall)},
                {"finish-timeout", to_field(session.finish_timeout)}};
  add_fields_under(fields, "option.", session.options);
  if (session.max_job_size) fields["max-job-size"] = std::to_string(*session.max_job_size);
  if (session.inherited) fields["inherited"] = "1";
  if (session.unasked) fields["unasked"] = "1";
  if (!session.spool.empty()) fields["spool"] = session.spool;
  if (session.user_binds_cpus) fields["user-binds-cpus"] = "1";
  if (session.user_binds_memory) fields["user-binds-memory"] = "1";
  return fields;
}

std::optional<Session> to_session(const Fields& fields) {
  if (!is_token(field(fields, "token"))) return std::nullopt;
  Session session;
  session.token = field(fields, "token");
  session.folder = field(fields, "folder");
  session.shown_folder = field(fields, "shown-folder");
  session.job = field(fields, "job");
  session.step = field(fields, "step");
  session.name = field(fields, "name");
  session.launched_wall = time_field(fields, "launched").value_or(Time(0));
  session.options = fields_under(fields, "option.");
  session.max_job_size = parse_number<uint64_t>(field(fields, "max-job-size"));
  session.finish_timeout = time_field(fields, "finish-timeout").value_or(default_finish_timeout);
  session.inherited = fields.contains("inherited");
  session.unasked = fields.contains("unasked");
  session.spool = field(fields, "spool");
  session.user_binds_cpus = fields.contains("user-binds-cpus");
  session.user_binds_memory = fields.contains("user-binds-memory");
  return session;
}

std::optional<Session> session_from_environment() {
  return to_session(decode_fields(environment_variable(session_variable).value_or("")));
}

}  // namespace gpu_profile
