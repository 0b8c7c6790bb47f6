// The names of a kvfile's classes: a text beside it, with the name of label 0
// on its first line.

#ifndef SINGA_DATA_DATASET_CLASS_FILE_H_
#define SINGA_DATA_DATASET_CLASS_FILE_H_

#include <string>
#include <vector>

#include "data/dataset/data_set.h"

namespace singa {

inline std::string ClassFileOf(const std::string& kvfile) {
  return kvfile + ".classes";
}

// The classes of `kvfile`; none if it has no class file. Throws InputError.
std::vector<NamedClass> ReadClassFile(const std::string& kvfile);

// The contents of a class file that lists `names`. Throws InputError.
std::string ClassFileText(const std::vector<std::string>& names);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_CLASS_FILE_H_
