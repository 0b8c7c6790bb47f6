#include "config/fields.h"

#include <fmt/format.h>

#include <stdexcept>

#include "proto/job.pb.h"

namespace singa {
namespace {

std::string LabelOf(const ProtoMessage& child, const Field* field,
                    const std::string& parent_label) {
  std::string label = WrittenName(field);
  const Field* name = child.GetDescriptor()->FindFieldByName("name");
  if (name != nullptr && name->type() == Field::TYPE_STRING &&
      !name->is_repeated() && CountOf(child, name) > 0) {
    label +=
        fmt::format(" \"{}\"", child.GetReflection()->GetString(child, name));
  }
  // "of neuralnet" would tell nobody anything.
  if (parent_label.empty() || parent_label == "neuralnet") return label;
  return label + " of " + parent_label;
}

void Visit(const ProtoMessage& message, const std::string& label,
           const MessageVisitor& visit) {
  visit(message, label);
  for (const Field* field : SetFields(message)) {
    if (field->message_type() == nullptr) continue;
    for (int i = 0; i < CountOf(message, field); ++i) {
      const ProtoMessage& child = ChildOf(message, field, i);
      Visit(child, LabelOf(child, field, label), visit);
    }
  }
}

}  // namespace

const Field* SchemaField(std::string_view name) {
  const Field* field = JobProto::descriptor()->file()->pool()->FindFieldByName(
      fmt::format("singa.{}", name));
  if (field == nullptr)
    throw std::logic_error(fmt::format("the schema has no field {}", name));
  return field;
}

std::string WrittenName(const Field* field) {
  return field->is_extension() ? "[" + field->full_name() + "]" : field->name();
}

bool IsReal(const Field* field) {
  return field->cpp_type() == Field::CPPTYPE_FLOAT ||
         field->cpp_type() == Field::CPPTYPE_DOUBLE;
}

std::vector<const Field*> SetFields(const ProtoMessage& message) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

std::vector<const Field*> AllFields(const ProtoMessage& message) {
  std::vector<const Field*> fields = SetFields(message);
  std::erase_if(fields,
                [](const Field* field) { return !field->is_extension(); });
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i)
    fields.push_back(message.GetDescriptor()->field(i));
  return fields;
}

int CountOf(const ProtoMessage& message, const Field* field) {
  const auto* reflection = message.GetReflection();
  if (field->is_repeated()) return reflection->FieldSize(message, field);
  return reflection->HasField(message, field) ? 1 : 0;
}

const ProtoMessage& ChildOf(const ProtoMessage& message, const Field* field,
                            int index) {
  const auto* reflection = message.GetReflection();
  return field->is_repeated()
             ? reflection->GetRepeatedMessage(message, field, index)
             : reflection->GetMessage(message, field);
}

void ForEachMessage(const ProtoMessage& root, const MessageVisitor& visit) {
  Visit(root, "", visit);
}

}  // namespace singa
