// One description of a table, as text, as JSON and for the page.
#include "core/report/tables.hpp"

#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

struct Read {
  std::string file;
  uint64_t calls;
  Time total;
  std::optional<double> rate;
};

Table table_of_reads() {
  const std::vector<Read> rows{
      {"a.bin", 1200, 3ms, 2.5e9}, {"b\x1b.bin", 1, 1us, {}}, {"c.bin", 2, 40ms, 10}};
  TableOf table("reads", rows);
  table.column("file", "file", Unit::text, &Read::file);
  table.column("calls", "calls", Unit::count, &Read::calls);
  table.column("total_ns", "time", Unit::time, &Read::total);
  table.column("bytes_per_s", Heading::in_text("rate"), Unit::bytes_per_second, &Read::rate).optional();
  table.weigh_by(&Read::total);
  table.text = {{"Reads"}};
  table.page = {{"Over all ranks."}, "reads", "Reads"};
  return table;
}

}  // namespace

TEST(a_table_as_text_has_units_and_is_safe_on_a_terminal) {
  EXPECT_EQ(table_text(table_of_reads()),
            "\nReads\n"
            "  file       calls     time       rate\n"
            "  a.bin      1,200  3.00 ms  2.50 GB/s\n"
            "  b\\x1b.bin      1  1.00 us          ?\n"
            "  c.bin          2  40.0 ms     10 B/s\n");
}

TEST(a_view_keeps_the_heaviest_rows_in_their_order_and_says_so) {
  Table table = table_of_reads();
  table.text = {{"Reads", 2, "; the longest {} of {}", {"time", "file"}}};
  EXPECT_EQ(table_text(table),
            "\nReads; the longest 2 of 3\n"
            "     time  file\n"
            "  3.00 ms  a.bin\n"
            "  40.0 ms  c.bin\n");
  table.weights.clear();
  EXPECT_EQ(table.rows_in(*table.text), std::vector<size_t>{0, 1});
}

TEST(a_table_as_json_has_every_row_and_plain_numbers) {
  Table table = table_of_reads();
  table.text->most_rows = 1;
  EXPECT_EQ(table_json(table).dump(),
            R"([{"file":"a.bin","calls":1200,"total_ns":3000000,"bytes_per_s":2500000000.0},)"
            R"({"file":"b\u001b.bin","calls":1,"total_ns":1000},)"
            R"({"file":"c.bin","calls":2,"total_ns":40000000,"bytes_per_s":10.0}])");
  table.is_known = false;
  EXPECT(table_json(table).is_null());
}

TEST(the_page_gets_its_own_columns_with_their_units) {
  const Json data = table_for_page(table_of_reads(), Json::object());
  EXPECT_EQ(data["columns"].size(), 3);
  EXPECT_EQ(data["columns"][2].dump(), R"({"title":"Time","unit":"time","values":[3000000,1000,40000000]})");
  EXPECT_EQ(data["note"].get<std::string>(), "Over all ranks.");
}

TEST(tables_that_a_report_does_not_place_follow_those_that_it_does) {
  gpu_profile::Tables tables{{"new"}, {"kernels"}, {"newer"}, {"ranges"}};
  put_first(tables, {"ranges", "absent", "kernels"});
  std::vector<std::string> names;
  for (const Table& table : tables) names.push_back(table.name);
  EXPECT_EQ(names, std::vector<std::string>{"ranges", "kernels", "new", "newer"});
}
