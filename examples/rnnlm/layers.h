// The layers of the language model, and the words that pass between them.

#ifndef SINGA_EXAMPLES_RNNLM_LAYERS_H_
#define SINGA_EXAMPLES_RNNLM_LAYERS_H_

#include <memory>
#include <stdexcept>
#include <string>

#include "singa/layer.h"

namespace rnnlm {

// Indices travel as float32, which holds whole numbers up to this.
inline constexpr int kMostWords = 1 << 24;

// The data layer gives max_window + 1 rows of these four numbers. Row 0 is the
// word before the window, and the rows after the window are all kNoWord.
struct Word {
  int index = 0;
  int class_index = 0;
  int class_start = 0;
  int class_end = 0;
};
inline constexpr int kWordColumns = 4;
inline constexpr float kNoWord = -1;

// Throws unless the word is in its class, and both are within these sizes.
void CheckWord(const Word& word, int vocab_size, int nclass);

// Returns the option, if it is from 1 to kMostWords.
int CheckSize(const std::string& option, int value);

inline void Require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(problem);
}

std::unique_ptr<singa::UserLayer> MakeData();
std::unique_ptr<singa::UserLayer> MakeEmbedding();
std::unique_ptr<singa::UserLayer> MakeHidden();
std::unique_ptr<singa::UserLayer> MakeLoss();

}  // namespace rnnlm

#endif  // SINGA_EXAMPLES_RNNLM_LAYERS_H_
