// Declares the schema's types for headers, which leave the large
// "proto/job.pb.h" to the sources that read fields.

#ifndef SINGA_CONFIG_SCHEMA_FWD_H_
#define SINGA_CONFIG_SCHEMA_FWD_H_

namespace google::protobuf {
class Message;
}

namespace singa {

class AlgProto;
class CharRNNProto;
class ClusterProto;
class DataProto;
class JobProto;
class LayerProto;
class LRGenProto;
class NetProto;
class ParamGenProto;
class ParamProto;
class StoreProto;
class UpdaterProto;
enum LayerType : int;
enum Phase : int;

// kTrain, for the default values of members.
inline constexpr Phase kDefaultPhase{1};

}  // namespace singa

#endif  // SINGA_CONFIG_SCHEMA_FWD_H_
