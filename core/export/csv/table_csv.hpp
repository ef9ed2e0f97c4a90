// A table of the reports as CSV.
#pragma once

#include "core/export/output.hpp"
#include "core/model/table.hpp"

namespace gpu_profile::exporting {

// The cells of one table. The members of an object get columns of their own, such as "steady.calls".
struct TableCells {
  // With a `rank`, that is the first column.
  explicit TableCells(const Table& table, std::optional<Rank> rank = {});

  std::vector<std::string> columns;
  size_t rows = 0;
  std::vector<std::string>
      cells;  // by column, each followed by a line break; a thousand ranks' are held at once
};

// One after the other, under all the columns that any of them has.
void write_tables(std::span<const TableCells> tables, Output& output);

// Leaves the rows whose column "rank" has one of those. Returns false if it has no such column.
bool keep_rows_of(const std::vector<int>& ranks, Table& table);

}  // namespace gpu_profile::exporting
