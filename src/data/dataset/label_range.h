// The least and greatest label of a data set, and where each first occurs.

#ifndef SINGA_DATA_DATASET_LABEL_RANGE_H_
#define SINGA_DATA_DATASET_LABEL_RANGE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace singa {

struct LabelRange {
  struct End {
    int32_t label = 0;
    std::string place;  // Such as "train.csv, line 12".
  };
  End least;
  End greatest;
};

LabelRange Merge(const LabelRange& earlier, const LabelRange& later);

// The label that `value` stands for, if it is a whole number that fits.
std::optional<int32_t> AsLabel(double value);

// Finds the label range of one file.
class LabelTracker {
 public:
  // `number` is that of the record or line, from 1.
  void Add(int32_t label, int64_t number);

  // The range so far; nothing if no label was added. `unit` is such as "record"
  // or "line".
  [[nodiscard]] std::optional<LabelRange> Range(std::string_view path,
                                                std::string_view unit) const;

 private:
  struct Seen {
    int32_t label = 0;
    int64_t number = 0;  // 0 until the first label.
  };
  Seen least_;
  Seen greatest_;
};

}  // namespace singa

#endif  // SINGA_DATA_DATASET_LABEL_RANGE_H_
