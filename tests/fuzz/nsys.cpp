// The target "nsys": a folder of Nsight Systems' exports is imported and reported on. The input is their
// bytes, one file after the other. Most mutations go through SQLite, so that the files stay readable.
#include <sqlite3.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "core/base/descriptor.hpp"
#include "core/import/nsys/exports.hpp"
#include "tests/fuzz/target.hpp"

namespace fuzz {
namespace {

using namespace gpu_profile;

std::vector<std::string> databases_in(std::string_view input) {
  constexpr size_t most_files = 3;
  std::vector<std::string> files;
  for (size_t end = 0; !input.empty() && files.size() < most_files; input.remove_prefix(end)) {
    end = std::min(input.find(nsys::sqlite_magic, 1), input.size());
    files.emplace_back(input.substr(0, end));
  }
  return files;
}

// A database in memory. A statement that fails changes nothing.
class Editor {
 public:
  explicit Editor(const std::string& bytes) {
    sqlite3* opened = nullptr;
    sqlite3_open(":memory:", &opened);
    connection_.reset(opened);
    const auto size = static_cast<sqlite3_int64>(bytes.size());
    auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(bytes.size() + 1));
    bytes.copy(reinterpret_cast<char*>(copy), bytes.size());
    sqlite3_deserialize(opened, "main", copy, size, size,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    // An earlier mutation may have left a view that never ends.
    constexpr int most_instructions = 1'000'000;
    sqlite3_progress_handler(
        opened, most_instructions, [](void* /*unused*/) { return 1; }, nullptr);
  }

  // Returns the first column of its rows.
  std::vector<std::string> run(const std::string& sql) {
    std::vector<std::string> values;
    const auto add = [](void* list, int /*count*/, char** row, char** /*names*/) {
      static_cast<std::vector<std::string>*>(list)->emplace_back(row[0] == nullptr ? "" : row[0]);
      return 0;
    };
    sqlite3_exec(connection_.get(), sql.c_str(), add, &values, nullptr);
    return values;
  }

  std::string bytes() {
    sqlite3_int64 size = 0;
    const auto* data = sqlite3_serialize(connection_.get(), "main", &size, SQLITE_SERIALIZE_NOCOPY);
    return data == nullptr ? "" : std::string(reinterpret_cast<const char*>(data), static_cast<size_t>(size));
  }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

std::string text_literal(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> quoted(sqlite3_mprintf("%Q", text.c_str()), sqlite3_free);
  return quoted.get();
}

void change_table(Editor& editor, Dice& dice) {
  std::vector<std::string> tables = editor.run("SELECT name FROM sqlite_master WHERE type = 'table'");
  if (tables.empty()) return;
  const std::string table = dice.pick(tables);
  std::vector<std::string> columns = editor.run("SELECT name FROM pragma_table_info('" + table + "')");
  std::vector<std::string> rows = editor.run("SELECT rowid FROM " + table);
  if (columns.empty() || rows.empty()) return;
  const std::string column = '"' + dice.pick(columns) + '"', one = " WHERE rowid = " + dice.pick(rows);
  const std::string some = std::array<std::string, 3>{one, "", " WHERE rowid % 3 = 1"}.at(dice.below(3));
  const auto set = [&](const std::string& value) {
    editor.run("UPDATE " + table + " SET " + column + " = " + value + some);
  };
  const auto number = [&](uint64_t old) {
    return "(" + std::to_string(static_cast<int64_t>(dice.number(old))) + ")";
  };
  std::vector<std::string> values = editor.run("SELECT " + column + " FROM " + table + one);
  std::string value = values.empty() ? "" : values[0];
  constexpr std::array oddities{
      "NULL", "''", "1e300", "-0.5", "zeroblob(40)", "x'ff00'", "9223372036854775807"};
  switch (dice.below(12)) {
    case 0: return set(dice.pick(oddities));
    case 1:
    case 2: mutate_text(value, dice); return set(text_literal(value));
    case 3:
    case 4: return set(column + " + " + number(0));
    case 5: editor.run("DELETE FROM " + table + some); return;
    case 6: editor.run("INSERT OR IGNORE INTO " + table + " SELECT * FROM " + table + one); return;
    case 7: editor.run("ALTER TABLE " + table + " RENAME " + column + " TO other"); return;
    case 8:
      editor.run("ALTER TABLE " + table + " RENAME TO other; CREATE VIEW " + table +
                 " AS SELECT * FROM other");
      return;
    default: return set(number(std::strtoull(value.c_str(), nullptr, 10)));
  }
}

}  // namespace

void try_nsys(std::string_view input) {
  const std::string folder = fresh_folder();
  std::filesystem::create_directory(folder + "/in");
  for (char name = 'a'; const std::string& file : databases_in(input))
    replace_file(folder + "/in/" + name++ + ".sqlite", file);
  require_sound_import(folder + "/in", folder + "/p");
}

void mutate_nsys(std::string& input, Dice& dice) {
  std::vector<std::string> files = databases_in(input);
  if (files.empty()) return mutate_bytes(input);
  std::string& file = dice.pick(files);
  if (dice.below(6) == 0) {
    // A few bytes change in their place, since all pages after them would otherwise be lost.
    constexpr size_t stretch = 32;
    const size_t start = dice.below(file.size());
    std::string part = file.substr(start, stretch);
    const size_t size = part.size();
    mutate_bytes(part);
    part.resize(size);
    file.replace(start, size, part);
  } else {
    Editor editor(file);
    change_table(editor, dice);
    file = editor.bytes();
  }
  input.clear();
  for (const std::string& one : files) input += one;
}

}  // namespace fuzz
