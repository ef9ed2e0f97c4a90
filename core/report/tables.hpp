// Renders a Table as text, as JSON, and as the data from which the page draws it.
#pragma once

#include <initializer_list>

#include "core/model/table.hpp"

namespace gpu_profile {

// Puts the tables of these names first, in this order. The others follow in the order of their passes.
void put_first(Tables& tables, std::initializer_list<std::string_view> names);

// Empty for a table that has no text view or nothing to say.
std::string table_text(const Table& table);
std::string tables_text(const Tables& tables);

// An object for each row.
Json table_json(Table table);
// Adds those that are for JSON, each under its name.
void add_tables_json(Json& document, Tables tables);

// For one that has a page view. A column of a table by rank has no values if `rank_fields` has its field.
Json table_for_page(const Table& table, const Json& rank_fields);

}  // namespace gpu_profile
