// How the rows of one table are read.

#ifndef SINGA_DATA_SCHEMA_TABLE_FORM_H_
#define SINGA_DATA_SCHEMA_TABLE_FORM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "data/dataset/data_set.h"

namespace singa {

struct FormColumn {
  int64_t place = 0;
  ColumnEncoding encoding{};  // Only what says how to read a cell.
  // What the cells are left to decide.
  bool role_is_open = false;
  bool type_is_open = false;
  bool order_is_open = true;  // Of day and month.
};

struct TableForm {
  [[nodiscard]] size_t features() const { return schema.features.size(); }
  [[nodiscard]] bool IsLabel(size_t column) const {
    return column >= features() && column < features() + schema.labels.size();
  }
  [[nodiscard]] bool has_key() const {
    return columns.size() > features() + schema.labels.size();
  }
  [[nodiscard]] bool has_targets() const {
    return options.label_kind == LabelKind::kRealValue ||
           schema.labels.size() > 1;
  }
  // Such as `a.csv, line 7, column 2 ("age")`, for the column at `place`.
  [[nodiscard]] std::string Place(int64_t line, int64_t place) const;
  // The column's name or number, as the job would write it.
  [[nodiscard]] std::string JobName(int64_t place) const;

  const ReadOptions& options;
  std::string separators;
  std::string header_line;
  int64_t first_line;  // The line after any header.
  TableSchema schema;  // Without its encodings.
  // The features, the labels, and last any column that decides the hold-out.
  std::vector<FormColumn> columns{};
  // Marks of a missing value that name a class here.
  std::vector<std::string> class_marks{};
  bool guesses_label = false;  // Whether the label is merely the first column.
  bool is_wide = false;        // Whether cells are stored as doubles.
};

// Whether `name` is such as "id", "user_id", "Surname" or "Unnamed: 0".
bool NamesIds(const std::string& name);
// Whether it names ids or postcodes, whose numbers are no quantities.
bool NamesCodes(const std::string& name);
// Whether it is such as "patient_id", and whether such as "year" or "timeStep".
bool NamesPeople(const std::string& name);
bool NamesTimes(const std::string& name);

// Whether `cell` is such as "Total" or "Summe", which starts a row of sums.
bool NamesTotals(const std::string& cell);

}  // namespace singa

#endif  // SINGA_DATA_SCHEMA_TABLE_FORM_H_
