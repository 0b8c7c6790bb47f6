// Opens a CSV file as the data of a kCSVInput.

#ifndef SINGA_TEST_DATA_TABLE_FIXTURE_H_
#define SINGA_TEST_DATA_TABLE_FIXTURE_H_

#include "data/loader_fixture.h"

namespace singa {

class TableFixture : public LoaderFixture {
 protected:
  std::unique_ptr<DataLoader> OpenTable(const std::string& text,
                                        const std::string& conf,
                                        LoaderRequest request = {}) {
    Write(request.path.empty() ? "a.csv" : request.path, text);
    const Job& job = JobOf(
        "layer { name: 'data' type: kCSVInput store_conf { path: 'a.csv' "
        "batchsize: 2 " +
        conf + " } }");
    request.memory_limit = GetParam();
    return DataLoader::Open(job, job.proto().neuralnet().layer(0), request);
  }

  std::string ErrorOf(const std::string& text, const std::string& conf,
                      const LoaderRequest& request = {}) {
    return InputErrorOf([&] { OpenTable(text, conf, request); });
  }

  static std::vector<float> AllValues(DataLoader& loader) {
    std::vector<float> values;
    for (int64_t i = 0; i * loader.batch_size() < loader.samples(); ++i) {
      const Batch batch = loader.ReadPass(i);
      values.insert(values.end(), batch.values.begin(),
                    batch.values.begin() +
                        batch.samples * CountValues(loader.sample_shape()));
    }
    return values;
  }
};

}  // namespace singa

#endif  // SINGA_TEST_DATA_TABLE_FIXTURE_H_
