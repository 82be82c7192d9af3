#include "classify/results.h"

#include <gst/analytics/analytics.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace cudavision {
namespace {

std::vector<double> confidences_of(std::span<const float> scores, ScoreKind kind) {
  std::vector<double> values(scores.begin(), scores.end());
  if (kind == ScoreKind::kLogits && values.size() == 1) {
    values[0] = 1 / (1 + std::exp(-values[0]));  // a softmax of one class would always be 1
  } else if (kind == ScoreKind::kLogits) {
    const double largest = std::ranges::max(values);
    double total = 0;
    for (double& value : values) {
      value = std::exp(value - largest);
      total += value;
    }
    for (double& value : values) {
      value /= total;
    }
  }
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    throw std::runtime_error(
        "The model's scores hold NaN or infinity. Check its weights, its precision, and the mean "
        "and std of its input.");
  }
  return values;
}

GstStructure* new_class_structure(const char* name, const RankedClass& ranked) {
  return gst_structure_new(name, "class-id", G_TYPE_INT, ranked.id, "label", G_TYPE_STRING,
                           ranked.label.c_str(), "confidence", G_TYPE_DOUBLE, ranked.confidence,
                           nullptr);
}

}  // namespace

std::vector<RankedClass> best_classes(std::span<const float> scores, const Card& card, int count,
                                      double threshold) {
  const std::vector<double> confidences = confidences_of(scores, card.output);
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto kept = std::span(ids).first(std::min<std::size_t>(count, ids.size()));
  std::ranges::partial_sort(ids, ids.begin() + std::ssize(kept), {},
                            [&](int id) { return std::pair(-scores[id], id); });
  std::vector<RankedClass> classes;
  for (const int id : kept) {
    if (threshold == 0 || confidences[id] >= threshold) {
      classes.push_back(
          {id, card.labels.empty() ? std::to_string(id) : card.labels.at(id), confidences[id]});
    }
  }
  return classes;
}

void attach_classes(GstBuffer* buffer, const std::vector<RankedClass>& classes) {
  std::vector<float> confidences;
  std::vector<GQuark> labels;
  for (const RankedClass& ranked : classes) {
    confidences.push_back(static_cast<float>(ranked.confidence));
    labels.push_back(g_quark_from_string(ranked.label.c_str()));
  }
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  if (meta == nullptr) {
    meta = gst_buffer_add_analytics_relation_meta(buffer);
  }
  GstAnalyticsClsMtd added;
  if (!gst_analytics_relation_meta_add_cls_mtd(meta, classes.size(), confidences.data(),
                                               labels.data(), &added)) {
    throw std::runtime_error("GStreamer could not add the classes to the buffer.");
  }
}

OwnedStructure describe_classes(const std::vector<RankedClass>& classes) {
  GValue ranking = G_VALUE_INIT;
  gst_value_array_init(&ranking, classes.size());
  for (const RankedClass& ranked : classes) {
    GValue entry = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&entry, GST_TYPE_STRUCTURE),
                       new_class_structure("class", ranked));
    gst_value_array_append_and_take_value(&ranking, &entry);
  }
  OwnedStructure fields(new_class_structure("cudaclassify", classes.front()));
  gst_structure_take_value(fields.get(), "top-k", &ranking);
  return fields;
}

}  // namespace cudavision
