#include "data/loader/table_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "config/input_options.h"
#include "data/dataset/cell.h"
#include "data/table/cell_value.h"
#include "data/table/encoded_table.h"
#include "data/table/fit_encodings.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

bool IsBlockOf(const ColumnProto& column, const TableSchema& schema,
               size_t feature) {
  const int64_t place = schema.features[feature];
  return column.name() == (schema.names.empty() ? std::to_string(place + 1)
                                                : schema.names[place]);
}

// The header of a safetensors file may have 100 MB, and quotes this text again.
void RequireStorable(const Job& job, const LayerProto& layer,
                     const TableSchema& schema) {
  constexpr size_t kMostBytes = 40'000'000;
  InputMetadata metadata;
  metadata.columns = schema;
  if (EncodeDatasetMetadata({{"", metadata}}).size() <= kMostBytes) return;
  const auto bytes = [](const ColumnEncoding& encoding) {
    size_t sum = 0;
    for (const std::string& text : encoding.categories) sum += text.size();
    return sum;
  };
  const auto largest = std::max_element(
      schema.encodings.begin(), schema.encodings.end(),
      [&](const auto& a, const auto& b) { return bytes(a) < bytes(b); });
  throw job.Error(
      layer.store_conf(), "path",
      fmt::format(
          "the table's names and categories are beyond the limit of {} MB that "
          "a model stores; leave out columns such as {} with `ignore_column`",
          kMostBytes / 1'000'000,
          QuoteText(schema.NameOf(
              schema.features[largest - schema.encodings.begin()]))));
}

}  // namespace

TableSchema WithFeaturesOf(const TableSchema& known, TableSchema own) {
  own.encodings = known.encodings;
  if (own.names.empty() || known.names.empty()) {
    if (own.features.size() != known.features.size()) return {};
    return own;
  }
  std::multimap<std::string_view, int64_t> features;
  for (const int64_t place : std::exchange(own.features, {}))
    features.emplace(own.names[place], place);
  for (const std::string& name : known.NamesOf(known.features)) {
    if (const auto found = features.extract(name)) {
      own.features.push_back(found.mapped());
      continue;
    }
    const auto id =
        std::find_if(own.ids.begin(), own.ids.end(),
                     [&](int64_t place) { return own.names[place] == name; });
    if (id == own.ids.end()) return {};
    own.features.push_back(*id);
    own.ids.erase(id);
  }
  return features.empty() ? own : TableSchema();
}

bool KeepsRoles(const StoreProto& conf, const TableSchema& known) {
  const std::vector<std::string> features = known.NamesOf(known.features);
  const std::vector<std::string> ids = known.NamesOf(known.ids);
  const auto& ignored = conf.ignore_column();
  const auto makes_id_a_feature = [&](const ColumnProto& column) {
    return column.role() == ColumnProto::kFeature &&
           std::count(ids.begin(), ids.end(), column.name()) > 0;
  };
  return std::none_of(conf.column().begin(), conf.column().end(),
                      makes_id_a_feature) &&
         std::find_first_of(features.begin(), features.end(), ignored.begin(),
                            ignored.end()) == features.end() &&
         features.size() + ids.size() + known.labels.size() + ignored.size() >=
             known.names.size();
}

void CheckWrittenColumns(const Job& job, const LayerProto& layer,
                         const TableSchema& schema) {
  const ColumnEncoding number;
  for (const ColumnProto& column : layer.store_conf().column()) {
    for (size_t i = 0; i < schema.features.size(); ++i) {
      if (!IsBlockOf(column, schema, i)) continue;
      const ColumnEncoding& known =
          schema.encodings.empty() ? number : schema.encodings[i];
      const auto type = static_cast<ColumnProto::Type>(known.type);
      if (column.role() == ColumnProto::kFeature &&
          (!column.has_type() || column.type() == type) &&
          (!column.has_embedding() || column.embedding() == known.embedding))
        continue;
      throw job.Error(
          column, "",
          fmt::format("the model learns from \"{}\" as a feature of type {}{}; "
                      "write it so, or train afresh",
                      column.name(), ColumnProto::Type_Name(type),
                      known.embedding > 0
                          ? fmt::format(" with embedding: {}", known.embedding)
                          : ""));
    }
  }
}

void AddMissingMarks(const StoreProto& conf, TableSchema& schema) {
  for (const ColumnProto& column : conf.column()) {
    for (size_t i = 0; i < schema.encodings.size(); ++i) {
      if (!IsBlockOf(column, schema, i)) continue;
      std::vector<std::string>& marks = schema.encodings[i].missing_marks;
      for (const std::string& text : column.missing()) {
        std::string mark = MissingMarkOf(text, conf.decimal_mark()[0]);
        if (std::count(marks.begin(), marks.end(), mark) == 0)
          marks.push_back(std::move(mark));
      }
    }
  }
}

std::vector<ColumnEncoding> FitTable(const Job& job, const LayerProto& layer,
                                     const DataSet& cells, const Subset& kept) {
  const StoreProto& conf = layer.store_conf();
  const bool stays_numbers = !WhyColumnsStayNumbers(job, layer).empty();
  FitOptions options{.standardize = std::nullopt,
                     .number_bins = conf.number_bins(),
                     .keeps_fill = stays_numbers || conf.has_missing_value()};
  if (conf.has_standardize()) options.standardize = conf.standardize();
  TableSchema schema = cells.summary().columns;
  schema.encodings = FitEncodings(cells, kept, options);
  if (stays_numbers && schema.KeepsValues()) return {};
  RequireStorable(job, layer, schema);
  return std::move(schema.encodings);
}

std::unique_ptr<DataSet> EncodeTable(const Job& job, const LayerProto& layer,
                                     std::unique_ptr<DataSet> cells,
                                     const TableSchema& model,
                                     bool is_other_data) {
  const TableSchema& own = cells->summary().columns;
  const auto is_category = [](const ColumnEncoding& encoding) {
    return encoding.type == ColumnType::kCategory;
  };
  if (own.count == 0 && std::any_of(model.encodings.begin(),
                                    model.encodings.end(), is_category)) {
    throw job.Error(layer.store_conf(), "path",
                    "the model learns from a table with categories, which only "
                    "a CSV file can give it; save the data as one");
  }
  if (CountValues(cells->summary().shape) == std::ssize(model.encodings))
    return Encode(std::move(cells), model, is_other_data);
  TableSchema fills = own;
  for (ColumnEncoding& encoding : fills.encodings)
    encoding = {.fill = encoding.fill};
  return Encode(std::move(cells), fills, /*is_other_data=*/false);
}

}  // namespace singa
