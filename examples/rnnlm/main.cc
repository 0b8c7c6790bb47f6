// singa, with the layers of a class-factored recurrent language model.

#include "layers.h"
#include "singa/driver.h"

int main(int argc, char** argv) {
  singa::Driver driver;
  driver.RegisterLayer("kData", rnnlm::MakeData);
  driver.RegisterLayer("kEmbedding", rnnlm::MakeEmbedding);
  driver.RegisterLayer("kHidden", rnnlm::MakeHidden);
  driver.RegisterLayer("kLoss", rnnlm::MakeLoss);
  return driver.Run(argc, argv);
}
