// A table's schema, for people.

#ifndef SINGA_DATA_TABLE_SCHEMA_TEXT_H_
#define SINGA_DATA_TABLE_SCHEMA_TEXT_H_

#include <string>
#include <vector>

#include "data/dataset/table_schema.h"

namespace singa {

// A line for each type or role that has columns, such as `  dates: "joined"`.
// None if every column is a label or a number without gaps.
std::vector<std::string> SchemaLines(const TableSchema& schema);

}  // namespace singa

#endif  // SINGA_DATA_TABLE_SCHEMA_TEXT_H_
