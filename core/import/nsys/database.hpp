// An SQLite file that somebody else wrote. It is only read, nothing that its schema defines is run, and the
// work that it can cause is bounded by its size. Everything here throws importing::Refusal for the file.
#pragma once

#include <sqlite3.h>

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "core/import/refusal.hpp"

namespace gpu_profile::nsys {

using importing::Refusal;

class Database;

// The rows of a query, which has none if its table is missing. A column that is missing is null.
class Rows {
 public:
  Rows() = default;

  // Moves to the next row, or to the first. Returns false if there is none.
  bool next();
  // Starts over, with this value for the "?".
  void restart(int64_t value);

  [[nodiscard]] bool has(int column) const { return sqlite3_column_type(get(), column) != SQLITE_NULL; }
  // Null is 0, or empty. Text lasts until the next row.
  [[nodiscard]] int64_t number(int column) const { return sqlite3_column_int64(get(), column); }
  [[nodiscard]] uint64_t wide(int column) const { return static_cast<uint64_t>(number(column)); }
  [[nodiscard]] uint32_t small(int column) const { return static_cast<uint32_t>(number(column)); }
  [[nodiscard]] std::string_view text(int column) const;

 private:
  friend Database;
  [[nodiscard]] sqlite3_stmt* get() const { return statement_.get(); }

  Database* database_ = nullptr;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
};

// It is for one thread at a time, and has to outlast its rows.
class Database {
 public:
  // A file that is compressed with gzip is unpacked to `scratch_path`, which has no name for long.
  Database(const std::string& path, const std::string& scratch_path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // Makes SQLite sort in that folder, where the one of its choice may be small. Call it before any is opened.
  static void sort_in(const std::string& folder);

  [[nodiscard]] bool has(const std::string& table) const;
  bool has(const std::string& table, const std::string& column);

  // In `sql`, "[]" stands for the table and "[name]" for one of its columns.
  Rows query(const std::string& table, std::string_view sql);

  // From StringIds, cut to the length of a name; empty if it has none. It lasts until the next call.
  const std::string& string(int64_t id);

 private:
  friend Rows;
  void guard();
  void list_tables();
  const std::set<std::string>& columns_of(const std::string& table);
  Rows prepare(const std::string& sql);
  void check(int status) const;
  void spend(int64_t work);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  int64_t work_left_ = 0;
  std::map<std::string, bool> stored_;  // by name in lower case: whether it is a plain table
  std::map<std::string, std::set<std::string>> columns_;  // of the tables that have been checked
  std::optional<Rows> string_finder_;
  std::unordered_map<int64_t, std::string> strings_;
  size_t bytes_of_strings_ = 0;
};

}  // namespace gpu_profile::nsys
