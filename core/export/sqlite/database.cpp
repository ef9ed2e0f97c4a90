#include "core/export/sqlite/database.hpp"

#include <filesystem>

#include "core/base/text.hpp"

namespace gpu_profile::exporting {

void Database::Table::bind(int column, std::string_view text) {
  database_.check(sqlite3_bind_text(statement_.get(), column, printable(text).c_str(), -1, SQLITE_TRANSIENT));
}

void Database::Table::step() {
  database_.check(sqlite3_step(statement_.get()));
  sqlite3_reset(statement_.get());
}

Database::Database(const Draft& draft) : target_(draft.target()) {
  sqlite3* connection = nullptr;
  // A relative path that starts with "file:" would be read as a URI. Nobody else sees the draft, and many
  // clusters' file systems have no locks.
  const int status =
      sqlite3_open_v2(std::filesystem::absolute(draft.result()).c_str(), &connection,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, "unix-none");
  connection_.reset(connection);
  check(status);
  // Large pages are filled faster, and a draft that fails is removed, so it needs no journal.
  execute("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; BEGIN");
}

Database::Table Database::create(std::string_view name, std::string_view columns) {
  std::vector<std::string> declared;
  for (const std::string& column : split(columns, ','))
    declared.push_back(std::string(trim(column)) + (has_any(trim(column), {" "}) ? "" : " INTEGER"));
  execute(fmt::format("CREATE TABLE {} ({})", name, join(declared, ", ")));
  const std::string insert = fmt::format("INSERT INTO {} VALUES ({})", name,
                                         join(std::vector<std::string>(declared.size(), "?"), ","));
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), insert.c_str(), -1, &statement, nullptr));
  return {*this, statement, declared.size()};
}

void Database::execute(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  if (const int cause = sqlite3_system_errno(connection_.get()); cause != 0 && status == SQLITE_IOERR)
    throw std::system_error(cause, std::generic_category(), "cannot write " + target_);
  throw std::runtime_error("cannot write " + target_ + ": " + sqlite3_errmsg(connection_.get()));
}

}  // namespace gpu_profile::exporting
