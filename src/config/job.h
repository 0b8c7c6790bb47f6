// A parsed and validated job, which remembers where each field was written.

#ifndef SINGA_CONFIG_JOB_H_
#define SINGA_CONFIG_JOB_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/schema_fwd.h"

namespace singa {

class Architecture;
struct UserTypes;

// What `epochs` comes to, in steps of each worker group.
struct EpochSteps {
  int32_t end = 0;  // Stands for train_steps.
  int32_t per_epoch = 1;
};

// Every number in a Job is finite and within its field's own range. What
// depends on several layers or on data is checked where that is known.
// Movable; pointers into proto() stay valid as long as the Job lives.
class Job {
 public:
  // Reads `path` and merges `override_text` over it. Throws InputError.
  static Job Load(const std::string& path, std::string_view override_text = "");
  // Like Load, for text in memory, which messages call `source_name`.
  static Job Parse(std::string_view text, const std::string& source_name,
                   std::string_view override_text = "");

  Job(Job&&) noexcept;
  Job& operator=(Job&&) noexcept;
  ~Job();

  [[nodiscard]] const JobProto& proto() const;

  // In a job that writes `epochs`, sets the fields that follow from the size of
  // its data: train_steps, and the periods that are not written. Until then
  // they are as for EpochSteps(). Other jobs stay as they are.
  void SetEpochSteps(const EpochSteps& steps);

  // The job as a model stores it: without the fields that only say where it
  // runs and how often it is saved or displayed. The text is ASCII.
  [[nodiscard]] std::string Text() const;

  // Where value `index` of `field` in `message`, a part of proto(), was
  // written, such as "job.conf:12"; failing that, the nearest enclosing
  // message.
  [[nodiscard]] std::string Where(const google::protobuf::Message& message,
                                  std::string_view field = "",
                                  int index = 0) const;

  // The error "WHERE: problem", for the caller to throw.
  [[nodiscard]] InputError Error(const google::protobuf::Message& message,
                                 std::string_view field,
                                 std::string_view problem, int index = 0) const;

  // The type of `layer` as the job file has it, for messages: its user_type,
  // or a name such as "kCudnnConv", which proto() holds as kConvolution.
  [[nodiscard]] std::string TypeName(const LayerProto& layer) const;

  // Whether the job trains by contrastive divergence.
  [[nodiscard]] bool is_contrastive() const;

  // The types that the program has registered: none, until they are set.
  // `types` must outlive the job.
  [[nodiscard]] const UserTypes& user_types() const;
  void set_user_types(const UserTypes& types);

  // The models of the kPretrained layers, by layer: none, until they are set.
  [[nodiscard]] const std::map<std::string,
                               std::shared_ptr<const Architecture>>&
  architectures() const;
  void SetArchitecture(const LayerProto& layer,
                       std::shared_ptr<const Architecture> architecture);
  // The processes that a supervisor has room for, if the job is elastic, else
  // 0. See SizedCluster.
  [[nodiscard]] int elastic_size() const { return elastic_size_; }
  void set_elastic_size(int processes) { elastic_size_ = processes; }

  // Adds `fields` to the store_conf of `layer`, a part of proto().
  void MergeStoreConf(const LayerProto& layer, const StoreProto& fields);

  // One line for each kind of written field that has no effect.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

 private:
  struct Contents;
  explicit Job(std::unique_ptr<Contents> contents);

  std::unique_ptr<Contents> contents_;
  int elastic_size_ = 0;
};

// Whether `layer` is in the net of `phase`.
bool InPhase(const LayerProto& layer, Phase phase);

bool IsPretrained(const LayerProto& layer);
bool HasPretrainedLayer(const Job& job);

// The layer of the training net that is called `name`, or null.
const LayerProto* TrainingLayer(const Job& job, std::string_view name);

}  // namespace singa

#endif  // SINGA_CONFIG_JOB_H_
