#include "core/import/nsys/database.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/import/gzip_file.hpp"
#include "core/import/nsys/exports.hpp"
#include "core/import/recordings.hpp"

namespace gpu_profile::nsys {
namespace {

// docs/import-nsys.md states these.
constexpr uint64_t largest_database = 256ULL << 30;
constexpr int longest_value = 16 << 20;
constexpr size_t most_tables = 10'000;
// Work is counted in SQLite's instructions and in bytes of text. Real files take under 5 for each byte.
constexpr int64_t free_work = 20'000'000, work_per_byte = 100;
constexpr int instructions_between_checks = 1000;

constexpr size_t header_size = 100;

Refusal damaged_database(const std::string& evidence) {
  return {Refusal::Cause::broken, "is damaged: " + evidence + ". Copy or export it again"};
}

// SQLite would notice a cut only when it comes to a missing page, and would call that malformed.
void check_whole(std::string_view header, uint64_t size) {
  const auto number_at = [&](size_t place, size_t width) {
    uint64_t number = 0;
    for (const char byte : header.substr(place, width)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  };
  constexpr size_t page_size_place = 16, page_count_place = 28;
  uint64_t expected = header_size;
  if (header.size() >= header_size) {
    const uint64_t page_size = number_at(page_size_place, 2);
    expected = (page_size == 1 ? 1U << 16 : page_size) * number_at(page_count_place, 4);
  }
  if (size < expected) {
    throw Refusal(Refusal::Cause::broken, fmt::format("is cut short: it has {} of at least {} bytes. Copy or "
                                                      "export it again",
                                                      size, expected));
  }
}

// The unpacked copy of a file, if it needs one, for as long as this lives.
class PlainFile {
 public:
  PlainFile(const std::string& path, const std::string& scratch_path) : path_(path) {
    importing::GzipFile file(path);
    std::string header;
    file.read(header, header_size);
    if (!file.failure().empty()) throw Refusal(Refusal::Cause::doubtful, file.failure());
    if (header.empty()) throw Refusal(Refusal::Cause::doubtful, "is empty. Copy or export it again");
    if (!header.starts_with(sqlite_magic) && !sqlite_magic.starts_with(header))
      throw not_an_export("it is no SQLite database", Refusal::Cause::doubtful);
    if (file.is_compressed()) unpack(file, header, scratch_path);
    size_ = std::filesystem::file_size(path_);
    if (size_ > largest_database) throw Refusal::beyond_limit("more than 256 GiB");
    check_whole(header, size_);
  }

  // With "immutable", SQLite takes no lock, and neither reads nor makes a journal beside the file.
  [[nodiscard]] std::string uri() const {
    std::string uri = "file://";
    for (const char byte : std::filesystem::absolute(path_).string())
      uri += byte == '/' ? "/" : fmt::format("%{:02x}", static_cast<uint8_t>(byte));
    return uri + "?immutable=1";
  }
  [[nodiscard]] int64_t size() const { return static_cast<int64_t>(size_); }

 private:
  void unpack(importing::GzipFile& file, std::string bytes, const std::string& target) {
    constexpr unsigned block = 1U << 20;
    const Descriptor copy(::open(target.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!copy) throw_errno("cannot create " + target);
    path_ = target;
    copy_.reset(path_.c_str());
    do {
      if (file.inflates_too_much()) throw Refusal::beyond_limit(importing::GzipFile::too_much_inflation);
      if (!write_all(copy.get(), bytes)) throw_errno("cannot unpack into " + target);
      bytes.clear();
    } while (file.size() <= largest_database && file.read(bytes, block) > 0);
    if (!file.failure().empty()) throw Refusal(Refusal::Cause::broken, file.failure());
  }

  std::string path_;
  std::unique_ptr<const char, int (*)(const char*)> copy_{nullptr, std::remove};
  uint64_t size_ = 0;
};

}  // namespace

bool Rows::next() {
  if (!statement_) return false;
  const int status = sqlite3_step(get());
  if (status != SQLITE_ROW) database_->check(status);
  return status == SQLITE_ROW;
}

void Rows::restart(int64_t value) {
  if (!statement_) return;
  sqlite3_reset(get());
  sqlite3_bind_int64(get(), 1, value);
}

// As a blob it is not converted from UTF-16, and as text a number is.
std::string_view Rows::text(int column) const {
  const void* bytes = sqlite3_column_type(get(), column) == SQLITE_BLOB ? sqlite3_column_blob(get(), column)
                                                                        : sqlite3_column_text(get(), column);
  const int size = bytes == nullptr ? 0 : sqlite3_column_bytes(get(), column);
  database_->spend(size);
  return {size == 0 ? "" : static_cast<const char*>(bytes), static_cast<size_t>(size)};
}

Database::Database(const std::string& path, const std::string& scratch_path) {
  const PlainFile file(path, scratch_path);
  work_left_ = free_work + work_per_byte * file.size();
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(file.uri().c_str(), &connection,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  check(status);
  guard();
  list_tables();
}

void Database::sort_in(const std::string& folder) {
  sqlite3_free(sqlite3_temp_directory);
  sqlite3_temp_directory = sqlite3_mprintf("%s", folder.c_str());
}

void Database::guard() {
  sqlite3* const connection = connection_.get();
  check(sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
  // RHEL 8's SQLite lacks these. They are a second line of defence: columns_of refuses what would run code.
#if SQLITE_VERSION_NUMBER >= 3031000
  for (const int feature :
       {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER})
    check(sqlite3_db_config(connection, feature, 0, nullptr));
  check(sqlite3_drop_modules(connection, nullptr));
#endif
  sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, longest_value);
  sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
  const auto is_spent = [](void* work_left) {
    return (*static_cast<int64_t*>(work_left) -= instructions_between_checks) < 0 ? 1 : 0;
  };
  sqlite3_progress_handler(connection, instructions_between_checks, is_spent, &work_left_);
  // Each query that sorts takes as much memory as the cache, here 8 MiB, and the rest goes to disk.
  for (const char* setting : {"cell_size_check = ON", "mmap_size = 0", "ignore_check_constraints = ON",
                              "temp_store = FILE", "cache_size = -8192"})
    prepare(std::string("PRAGMA ") + setting).next();
}

void Database::list_tables() {
  for (Rows rows = prepare("SELECT name, type = 'table' AND rootpage > 0 FROM sqlite_master "
                           "WHERE type IN ('table', 'view')");
       rows.next();) {
    stored_[lower_case(rows.text(0).substr(0, importing::longest_short_name))] = rows.number(1) != 0;
    if (stored_.size() > most_tables) throw Refusal::beyond_limit("more than 10,000 tables");
  }
}

// The check of a table finds pages that are used twice, by which a small file could seem endless.
const std::set<std::string>& Database::columns_of(const std::string& table) {
  if (const auto known = columns_.find(table); known != columns_.end()) return known->second;
  const auto computed = [&](const char* what) {
    return Refusal(
        Refusal::Cause::broken,
        fmt::format("is not as Nsight Systems writes it: its {} {}, which is not run. Export it again", table,
                    what));
  };
  if (!stored_.at(lower_case(table))) throw computed("is a view or a virtual table");
  std::set<std::string> names;
  constexpr int name_column = 1, hidden_column = 6;
  for (Rows rows = prepare("PRAGMA main.table_xinfo(" + table + ")"); rows.next();) {
    if (rows.number(hidden_column) != 0) throw computed("has a generated column");
    names.insert(lower_case(rows.text(name_column)));
  }
  if (Rows rows = prepare("PRAGMA main.quick_check(" + table + ")"); !rows.next() || rows.text(0) != "ok")
    throw damaged_database("its table " + table + " fails SQLite's check");
  return columns_[table] = std::move(names);
}

bool Database::has(const std::string& table) const {
  return stored_.contains(lower_case(table));
}

bool Database::has(const std::string& table, const std::string& column) {
  return has(table) && columns_of(table).contains(lower_case(column));
}

Rows Database::query(const std::string& table, std::string_view sql) {
  if (!has(table)) return {};
  columns_of(table);
  std::string whole;
  for (size_t open = 0; (open = sql.find('[')) != std::string_view::npos;) {
    const size_t close = sql.find(']', open);
    const std::string column(sql.substr(open + 1, close - open - 1));
    whole.append(sql.substr(0, open));
    whole += column.empty() ? "main." + table : has(table, column) ? '"' + column + '"' : "NULL";
    sql.remove_prefix(close + 1);
  }
  return prepare(whole.append(sql));
}

const std::string& Database::string(int64_t id) {
  if (const auto known = strings_.find(id); known != strings_.end()) return known->second;
  if (!string_finder_) {
    string_finder_ = query("StringIds", "SELECT [value] FROM [] WHERE [id] = ?");
    // A table that was copied with CREATE TABLE AS has lost its key.
    if (Rows plan = query("StringIds", "EXPLAIN QUERY PLAN SELECT [value] FROM [] WHERE [id] = 1");
        plan.next() && plan.text(3).starts_with("SCAN")) {
      plan = {};
      query("StringIds", "CREATE TEMP TABLE keyed AS SELECT [id] + 0 AS id, [value] AS value FROM []").next();
      prepare("CREATE INDEX temp.by_id ON keyed (id)").next();
      string_finder_ = prepare("SELECT value FROM temp.keyed WHERE id = ?");
    }
  }
  if (bytes_of_strings_ > importing::dictionary_size) {
    strings_.clear();
    bytes_of_strings_ = 0;
  }
  constexpr size_t entry_overhead = 96;
  string_finder_->restart(id);
  std::string& text = strings_[id];
  if (string_finder_->next()) text = string_finder_->text(0).substr(0, recording::max_name_size);
  bytes_of_strings_ += text.size() + entry_overhead;
  return text;
}

Rows Database::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
  Rows rows;
  rows.database_ = this;
  rows.statement_.reset(statement);
  return rows;
}

void Database::spend(int64_t work) {
  if ((work_left_ -= work) < 0) check(SQLITE_INTERRUPT);
}

void Database::check(int status) const {
  switch (status) {
    case SQLITE_OK:
    case SQLITE_DONE: return;
    case SQLITE_INTERRUPT:
      throw damaged_database("it takes far more work to read than a real file of its size");
    case SQLITE_TOOBIG: throw Refusal::beyond_limit("a value of more than 16 MiB");
    case SQLITE_NOMEM: throw std::bad_alloc();
    case SQLITE_FULL: throw std::runtime_error("the disk of the new profile has no room to sort the events");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      throw Refusal(Refusal::Cause::broken, std::string("cannot be read: ") + sqlite3_errstr(status));
    default:
      throw damaged_database("SQLite says \"" +
                             abridged(sqlite3_errmsg(connection_.get()), importing::longest_short_name) +
                             '"');
  }
}

}  // namespace gpu_profile::nsys
