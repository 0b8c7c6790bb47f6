// Reads dates and times as people and programs write them.

#ifndef SINGA_DATA_TABLE_DATE_TEXT_H_
#define SINGA_DATA_TABLE_DATE_TEXT_H_

#include <optional>
#include <string>
#include <string_view>

#include "data/table/cell_value.h"

namespace singa {

// Reads a date such as 2024-01-25, 2024-01, 25/01/2024, 1/25/24, 25.01.2024,
// 25-Jan-24 or January 25, 2024; a time such as 9:30, 09:30:15.5 or 9:30 PM,
// with a zone such as Z, UTC or +01:00; or both. With no zone it is in UTC.
// `day_first` settles 01/02/2024.
std::optional<CellValue> DateOf(std::string_view text, bool day_first);

// Such as "2024-01-25" or "2024-01-25 09:30:00", for seconds since 1970 in UTC.
std::string DateText(double seconds);

}  // namespace singa

#endif  // SINGA_DATA_TABLE_DATE_TEXT_H_
