// One numbering of the named classes of several files.

#ifndef SINGA_DATA_DATASET_CLASS_LIST_H_
#define SINGA_DATA_DATASET_CLASS_LIST_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset/data_set.h"

namespace singa {

// The distinct class names, in the order of their bytes. In a table, names that
// differ only in spaces or Unicode form are one. Throws InputError for a name
// that is not UTF-8.
std::vector<std::string> ClassesOf(
    const std::vector<std::unique_ptr<DataSet>>& parts);

// Throws InputError if two of the classes of `path` differ only in case.
void RefuseClassesOfOneWord(const std::vector<std::string>& classes,
                            std::string_view path);

// `data`, which has named classes, with labels that are indices into `classes`.
// Throws InputError, with the first row of a class that `classes` lacks.
// `owner` says whose classes they are, such as "the model".
std::unique_ptr<DataSet> Renumber(std::unique_ptr<DataSet> data,
                                  const std::vector<std::string>& classes,
                                  std::string_view owner);

// The first few of `names` in quotes, for a message.
std::string NamesText(const std::vector<std::string>& names);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_CLASS_LIST_H_
