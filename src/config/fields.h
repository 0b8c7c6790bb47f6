// Walks over the fields of any message.

#ifndef SINGA_CONFIG_FIELDS_H_
#define SINGA_CONFIG_FIELDS_H_

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace singa {

using Field = google::protobuf::FieldDescriptor;
using ProtoDescriptor = google::protobuf::Descriptor;
using ProtoMessage = google::protobuf::Message;

// A field of our schema, such as "PoolingProto.kernel". It must exist.
const Field* SchemaField(std::string_view name);

// A field's name as the text format writes it: an extension's is in brackets,
// so that it differs from that of a built-in namesake.
std::string WrittenName(const Field* field);

// Whether `field` takes numbers that need not be whole.
bool IsReal(const Field* field);

// The fields that hold a value, extensions included.
std::vector<const Field*> SetFields(const ProtoMessage& message);

// The fields of the message's type, and the extensions that hold a value.
std::vector<const Field*> AllFields(const ProtoMessage& message);

// The number of values in `field`: 0 or 1 if it is not repeated.
int CountOf(const ProtoMessage& message, const Field* field);

// Value `index` of a field that holds messages.
const ProtoMessage& ChildOf(const ProtoMessage& message, const Field* field,
                            int index);

// Visits `root`, then every message in it. `label` names the message for
// people, as in `lrn_conf of layer "norm1"`, and is empty for the root.
using MessageVisitor =
    std::function<void(const ProtoMessage& message, const std::string& label)>;
void ForEachMessage(const ProtoMessage& root, const MessageVisitor& visit);

}  // namespace singa

#endif  // SINGA_CONFIG_FIELDS_H_
